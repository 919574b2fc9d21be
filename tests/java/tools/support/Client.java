import java.net.*;
import java.nio.ByteBuffer;
import java.nio.channels.*;

/** Sends malformed and abandoned requests to the attach socket of a process. */
public class Client {
    static SocketChannel send(String pid, String request) throws Exception {
        SocketChannel channel = SocketChannel.open(UnixDomainSocketAddress.of("/tmp/.java_pid" + pid));
        channel.write(ByteBuffer.wrap(request.replace('|', '\0').getBytes("ISO-8859-1")));
        return channel;
    }

    public static void main(String[] args) throws Exception {
        for (String abandoned : new String[] {"", "1|jc", "1|threaddump||||", "1|jcmd|GC.class_histogram|||"}) send(args[0], abandoned).close();
        String[] requests = {
            "9|", "1|\u00ff||||", "1|jcmd|GC.run 'x|||", "1|jcmd|GC.heap_dump|||", "1|jcmd|Thread.print -l=perhaps|||",
            "1|jcmd|Profiler.start seconds=-1|||", "1|jcmd|Profiler.stop|||", "1|setflag|MaxHeapSize|1||", "1|dumpheap|/dev/null|-all||",
        };
        for (String request : requests) {
            try (SocketChannel channel = send(args[0], request)) {
                System.out.println(new String(Channels.newInputStream(channel).readAllBytes()).strip().replace('\n', ' '));
            }
        }
    }
}
