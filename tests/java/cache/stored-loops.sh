# modes: mixed
# Stored code for the middle of a loop is installed only if on-stack replacement is allowed.
cat > Loop.java <<'END'
public class Loop {
    public static void main(String[] args) {
        long sum = 0;
        for (int i = 0; i < 500_000; i++) sum += i % 7;
        System.out.println(sum);
    }
}
END
"$JAVA_HOME/bin/javac" Loop.java
installs() {
  "$JAVA" -Xbatch -Xlog:cache -XX:CompileOnly=Loop::main "$@" Loop | grep -oP '[0-9]+(?= compilations were installed)'
}
for _ in 1 2 3; do installs > /dev/null; done
allowed=$(installs) && refused=$(installs -XX:-UseOnStackReplacement) || exit
[ "$refused" -lt "$allowed" ] && echo "less is installed without it"
