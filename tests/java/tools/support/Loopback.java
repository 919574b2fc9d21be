import java.io.IOException;
import java.net.*;
import java.rmi.server.RMISocketFactory;

/** As the system class loader, binds every RMI server to loopback before the JDK's agent or jstatd makes one. */
public class Loopback extends ClassLoader {
    public Loopback(ClassLoader parent) throws IOException {
        super(parent);
        InetAddress loopback = InetAddress.getLoopbackAddress();
        System.setProperty("java.rmi.server.hostname", loopback.getHostAddress());
        RMISocketFactory.setSocketFactory(new RMISocketFactory() {
            public Socket createSocket(String host, int port) throws IOException { return new Socket(loopback, port); }
            public ServerSocket createServerSocket(int port) throws IOException { return new ServerSocket(port, 0, loopback); }
        });
    }

    /** Prints two free ports, or given a port the process id of the JMX server there. */
    public static void main(String[] args) throws Exception {
        InetAddress loopback = InetAddress.getLoopbackAddress();
        if (args.length == 0) {
            try (var first = new ServerSocket(0, 0, loopback); var second = new ServerSocket(0, 0, loopback)) {
                System.out.println(first.getLocalPort() + " " + second.getLocalPort());
            }
            return;
        }
        var url = new javax.management.remote.JMXServiceURL("service:jmx:rmi:///jndi/rmi://127.0.0.1:" + args[0] + "/jmxrmi");
        try (var connector = javax.management.remote.JMXConnectorFactory.connect(url)) {
            System.out.println(connector.getMBeanServerConnection().getAttribute(new javax.management.ObjectName("java.lang:type=Runtime"), "Pid"));
        }
    }
}
