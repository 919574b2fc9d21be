# modes: mixed
# The cache holds nothing of a decrypted class, of a script, or of what a program reads into static finals.
mkdir app vault
cat > vault/Sealed.java <<'END'
public class Sealed implements java.util.function.LongUnaryOperator {
    public long applyAsLong(long value) { return value * 0x5345414c45444b59L + "sealed-password".length(); }
    @Override public int hashCode() { return 0x53454b31; }
}
END
cat > Script.java <<'END'
public class Script {
    static long mix(long value) { return value ^ 0x5343524950544b59L ^ "script-password".hashCode(); }
    public static void main(String[] args) {
        long sum = 0;
        for (int i = 0; i < 300_000; i++) sum += mix(i);
        System.out.println(sum != 0);
    }
}
END
cat > app/Main.java <<'END'
import java.nio.file.*;
import java.util.*;
import java.util.function.LongUnaryOperator;

public class Main extends ClassLoader {
    static final String TEXT = System.getenv("TEXT");
    static final long NUMBER = Long.parseLong(System.getenv("NUMBER"), 16);
    static final byte[] BYTES = TEXT.getBytes();
    static long mix(int i) { return (i ^ NUMBER) + TEXT.charAt(0) + TEXT.hashCode() + BYTES[1]; }
    public static void main(String[] args) throws Exception {
        byte[] bytes = Base64.getMimeDecoder().decode(Files.readAllBytes(Path.of("sealed")));
        var sealed = (LongUnaryOperator) new Main().defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        Map<Object, Object> map = new HashMap<>(Map.of(sealed, ""));
        long sum = 0;
        for (int i = 0; i < 300_000; i++) sum += mix(i) + sealed.applyAsLong(i) + map.get(sealed).hashCode();
        System.out.println(sum != 0);
    }
}
END
"$JAVA_HOME/bin/javac" vault/Sealed.java app/Main.java || exit
base64 vault/Sealed.class > sealed
export TEXT=environment-password NUMBER=454e5649524f4b59
for _ in 1 2 3; do
  "$JAVA" -Xbatch -Dproperty=property-password -cp app Main argument-password
  "$JAVA" -Xbatch Script.java
done | sort -u
"$JAVA" -Xlog:cache -cp app Main | grep -cE '\] [1-9][0-9]* compilations were installed'
# The numbers spell these, in one byte order or the other.
for secret in -password Sealed.java SEALEDKY YKDELAES SEK1 1KES SCRIPTKY YKTPIRCS ENVIROKY YKORIVNE; do
  echo "$secret: $(grep -rlaF -e "$secret" "$DEWAR_CACHE" | wc -l) files"
done
