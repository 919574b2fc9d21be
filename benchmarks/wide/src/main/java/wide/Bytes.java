package wide;

import static java.nio.charset.StandardCharsets.*;

import java.io.*;
import java.math.BigInteger;
import java.net.*;
import java.nio.file.*;
import java.security.*;
import java.util.*;
import java.util.zip.*;
import javax.crypto.Cipher;
import javax.crypto.spec.*;
import javax.net.ssl.*;
import org.openjdk.jmh.annotations.*;

/** Files, sockets, compression, ciphers and charsets, on 1,000 or 10,000 bytes. */
public class Bytes extends Sized {
    private byte[] data, wideData, deflated, encoded;
    private String text, wide;
    private BigInteger number;
    private Path file;
    private Socket[] plain, secure;
    private final SecretKeySpec key = new SecretKeySpec(new byte[32], "AES");
    private final byte[] nonce = new byte[12];
    private long messages;

    private static Socket[] connect(ServerSocket server, Socket client) throws IOException {
        try (server) {
            server.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
            client.connect(server.getLocalSocketAddress());
            client.setTcpNoDelay(true);
            return new Socket[] {client, server.accept()};
        }
    }

    private static Socket[] connectSecurely() throws Exception {
        char[] password = "secret".toCharArray();
        KeyStore store = KeyStore.getInstance(new File("keys.p12"), password);
        KeyManagerFactory keys = KeyManagerFactory.getInstance("PKIX");
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        keys.init(store, password);
        trust.init(store);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
        Socket[] pair = connect(context.getServerSocketFactory().createServerSocket(), context.getSocketFactory().createSocket());
        Thread client = Thread.ofPlatform().start(((SSLSocket) pair[0])::getSession);
        ((SSLSocket) pair[1]).startHandshake();
        client.join();
        return pair;
    }

    private Object send(Socket[] pair) throws IOException {
        pair[0].getOutputStream().write(data);
        return pair[1].getInputStream().readNBytes(data.length);
    }

    private long checksum(Checksum sum) {
        sum.update(data);
        return sum.getValue();
    }

    private Object encrypt(String name, java.security.spec.AlgorithmParameterSpec parameters) throws GeneralSecurityException {
        Cipher cipher = Cipher.getInstance(name);
        cipher.init(Cipher.ENCRYPT_MODE, key, parameters);
        return cipher.doFinal(data);
    }

    @Setup public void prepare() throws Exception {
        text = "a line of text, 25 bytes\n".repeat(40 * scale);
        wide = text.replace('x', '€');
        data = text.getBytes(UTF_8);
        wideData = wide.getBytes(UTF_8);
        deflated = deflate();
        encoded = Base64.getEncoder().encode(data);
        number = new BigInteger(data, 0, 32 * scale);
        file = Files.write(Files.createTempFile(Path.of("."), null, null), data);
        plain = connect(new ServerSocket(), new Socket());
    }

    @Benchmark public Object readFile() throws IOException { return Files.readAllBytes(file); }
    @Benchmark public Object readLines() throws IOException { return Files.readAllLines(file); }
    @Benchmark public void writeFile() throws IOException { try (var out = new RandomAccessFile(file.toFile(), "rw")) { out.write(data); } }
    @Benchmark public Object socket() throws IOException { return send(plain); }
    @Benchmark public Object tls() throws Exception { return send(secure == null ? secure = connectSecurely() : secure); }
    @Benchmark public Object inflate() throws IOException { try (var in = new InflaterInputStream(new ByteArrayInputStream(deflated))) { return in.readAllBytes(); } }
    @Benchmark public long crc32() { return checksum(new CRC32()); }
    @Benchmark public long crc32c() { return checksum(new CRC32C()); }
    @Benchmark public long adler32() { return checksum(new Adler32()); }
    @Benchmark public Object md5() throws Exception { return MessageDigest.getInstance("MD5").digest(data); }
    @Benchmark public Object sha256() throws Exception { return MessageDigest.getInstance("SHA-256").digest(data); }
    @Benchmark public Object sha512() throws Exception { return MessageDigest.getInstance("SHA-512").digest(data); }
    @Benchmark public Object aesGcm() throws Exception { return encrypt("AES/GCM/NoPadding", new GCMParameterSpec(128, nonce)); }
    @Benchmark public Object aesCbc() throws Exception { return encrypt("AES/CBC/PKCS5Padding", new IvParameterSpec(new byte[16])); }
    @Benchmark public Object base64Encode() { return Base64.getEncoder().encode(data); }
    @Benchmark public Object base64Decode() { return Base64.getDecoder().decode(encoded); }
    @Benchmark public Object encodeAscii() { return text.getBytes(UTF_8); }
    @Benchmark public Object decodeAscii() { return new String(data, UTF_8); }
    @Benchmark public Object encodeWide() { return wide.getBytes(UTF_8); }
    @Benchmark public Object decodeWide() { return new String(wideData, UTF_8); }
    @Benchmark public Object toChars() { return text.toCharArray(); }
    @Benchmark public int find() { return text.indexOf("text, 26") + wide.indexOf('£'); }
    @Benchmark public int hash() { return Arrays.hashCode(data); }
    @Benchmark public Object multiply() { return number.multiply(number.negate()).shiftLeft(7); }
    @Benchmark public Object modPow() { return BigInteger.TWO.modPow(BigInteger.valueOf(65537), number.setBit(0)); }

    @Benchmark public Object chacha20() throws Exception {
        java.nio.ByteBuffer.wrap(nonce).putLong(++messages);
        Cipher cipher = Cipher.getInstance("ChaCha20-Poly1305");
        cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(key.getEncoded(), "ChaCha20"), new IvParameterSpec(nonce));
        return cipher.doFinal(data);
    }

    @Benchmark public byte[] deflate() throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (var out = new DeflaterOutputStream(bytes)) {
            out.write(data);
        }
        return bytes.toByteArray();
    }
}
