# modes: mixed
# A file of the cache that is cut short or rewritten under a running VM stops it, with a message that names the file.
cat > Cut.java <<'END'
import java.io.*;
public class Cut {
    static class Late { }
    public static void main(String[] args) throws Exception {
        for (int i = 1; i < args.length; i++) {
            new File(args[i]).setWritable(true);
            try (var file = new RandomAccessFile(args[i], "rw")) {
                if (args[0].equals("zeroes")) file.write(new byte[(int) file.length()]);
                else file.setLength(Long.parseLong(args[0]));
            }
        }
        System.out.println(new Late() != null);
    }
}
END
"$JAVA_HOME/bin/javac" Cut.java || exit
cut() {
  "$JAVA" Cut
  "$JAVA" Cut "$1" "$DEWAR_CACHE"/*/*/*."$2" 2> errors
  echo "status $?"
  sed "s#$DEWAR_CACHE/[^.]*#FILE#" errors
}
cut 0 pack
cut 0 image
cut 5000 image
cut zeroes pack
cut zeroes image
rm -rf "$DEWAR_CACHE"
# A file that is open for writing already is copied, so that nothing can harm it.
"$JAVA" Cut
images=("$DEWAR_CACHE"/*/*/*.image)
stat -c %A "$DEWAR_CACHE"/*/*/* | sort -u
chmod u+w "${images[0]}"
"$JAVA" Cut zeroes "${images[0]}" 3>> "${images[0]}"
