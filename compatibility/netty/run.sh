# Netty serves HTTP on loopback with its native transport.
# needs: io.netty:netty-codec-http:4.2.6.Final io.netty:netty-transport-native-epoll:4.2.6.Final:linux-x86_64
java -cp ".:$LIB/*" Echo
