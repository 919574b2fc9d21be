import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.*;
import io.netty.channel.epoll.*;
import io.netty.handler.codec.http.*;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

public class Echo extends SimpleChannelInboundHandler<FullHttpRequest> {
    @Override
    protected void channelRead0(ChannelHandlerContext context, FullHttpRequest request) {
        var response = new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.OK, request.content().retain());
        HttpUtil.setContentLength(response, response.content().readableBytes());
        context.writeAndFlush(response);
    }

    public static void main(String[] args) throws Exception {
        Epoll.ensureAvailability();
        var loops = new MultiThreadIoEventLoopGroup(2, EpollIoHandler.newFactory());
        var server = new ServerBootstrap().group(loops).channel(EpollServerSocketChannel.class).childHandler(new ChannelInitializer<>() {
            @Override
            protected void initChannel(Channel channel) {
                channel.pipeline().addLast(new HttpServerCodec(), new HttpObjectAggregator(1 << 20), new Echo());
            }
        }).bind("127.0.0.1", 0).sync().channel();
        var address = URI.create("http://127.0.0.1:" + ((InetSocketAddress) server.localAddress()).getPort());
        var client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
        long hash = 0;
        for (int i = 0; i < 2000; i++) {
            var request = HttpRequest.newBuilder(address).POST(HttpRequest.BodyPublishers.ofString("word ".repeat(i))).build();
            hash = hash * 31 + client.send(request, HttpResponse.BodyHandlers.ofString()).body().hashCode();
        }
        System.out.println(server.getClass().getSimpleName() + " " + hash);
        loops.shutdownGracefully(0, 1, java.util.concurrent.TimeUnit.SECONDS).sync();
    }
}
