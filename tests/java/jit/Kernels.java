// modes: mixed comp
// Digests, ciphers and big numbers that compiled code hands to the VM, at every length around their block sizes.
import java.math.BigInteger;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Random;
import javax.crypto.Cipher;
import javax.crypto.spec.GCMParameterSpec;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

public class Kernels {
    static final Random RANDOM = new Random(1);

    static byte[] bytes(int length) {
        byte[] bytes = new byte[length];
        RANDOM.nextBytes(bytes);
        return bytes;
    }

    /** Often all ones, to carry as far as can be. */
    static BigInteger number(int bits) {
        return RANDOM.nextInt(4) == 0 ? BigInteger.ONE.shiftLeft(bits).subtract(BigInteger.ONE) : new BigInteger(bits, RANDOM);
    }

    public static void main(String[] args) throws Exception {
        for (String algorithm : new String[] {"MD5", "SHA3-256", "SHA-512/256", "SHA-1", "SHA-224", "SHA-256", "SHA-384", "SHA-512"}) {
            MessageDigest digest = MessageDigest.getInstance(algorithm);
            int hash = 0;
            for (int length = 0; length < 600; length++) {
                digest.update(bytes(length + 3), length % 4, length);
                hash = hash * 31 + Arrays.hashCode(digest.digest());
            }
            System.out.println(algorithm + " " + hash);
        }
        for (String mode : new String[] {"CBC/PKCS5Padding", "CTR/NoPadding", "GCM/NoPadding"}) {
            Cipher cipher = Cipher.getInstance("AES/" + mode);
            int hash = 0;
            for (int length = 0; length < 700; length++) {
                var key = new SecretKeySpec(bytes(16 + 8 * (length % 3)), "AES");
                byte[] vector = bytes(16), plain = bytes(length), data = Arrays.copyOf(plain, length + 32);
                Arrays.fill(vector, length % 17, 16, (byte) -1);
                var parameters = mode.startsWith("GCM") ? new GCMParameterSpec(128, vector) : new IvParameterSpec(vector);
                cipher.init(Cipher.ENCRYPT_MODE, key, parameters);
                int done = cipher.update(plain, 0, length / 3, data, 0);
                done += cipher.doFinal(plain, length / 3, length - length / 3, data, done);
                hash = hash * 31 + Arrays.hashCode(data);
                cipher.init(Cipher.DECRYPT_MODE, key, parameters);
                if (!Arrays.equals(plain, Arrays.copyOf(data, cipher.doFinal(data, 0, done, data, 0)))) System.out.println("lost at " + length);
            }
            System.out.println(mode + " " + hash);
        }
        int sealed = 0;
        for (int length = 0; length < 3000; length += 3) {
            Cipher cipher = Cipher.getInstance("ChaCha20-Poly1305");
            byte[] plain = bytes(length);
            if (length % 5 == 0) Arrays.fill(plain, (byte) -1);
            cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(bytes(32), "ChaCha20"), new IvParameterSpec(bytes(12)));
            cipher.updateAAD(plain);
            sealed = sealed * 31 + Arrays.hashCode(cipher.update(plain, 0, length / 3)) + Arrays.hashCode(cipher.doFinal(plain));
        }
        System.out.println("ChaCha20-Poly1305 " + sealed);
        int products = 0, powers = 0;
        for (int bits = 33; bits < 2600; bits += 3) {
            BigInteger a = number(bits), b = number(1 + RANDOM.nextInt(2000));
            products = products * 31 + a.multiply(b).hashCode() + a.multiply(a).hashCode();
            powers = powers * 31 + b.modPow(number(20), a.setBit(0)).hashCode();
        }
        System.out.println("products " + products + ", powers " + powers);
    }
}
