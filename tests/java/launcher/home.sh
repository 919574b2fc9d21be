# modes: mixed
# In a directory from `dewarctl home`, the tools and the VMs that they start are Dewar, and an upgraded JDK is followed.
ctl=$(dirname "$DEWAR")/dewarctl
cat > Fork.java <<'END'
import java.nio.file.Path;

public class Fork {
    public static void main(String[] args) throws Exception {
        Path home = Path.of(System.getProperty("java.home"));
        System.out.println(System.getProperty("java.vm.name") + " in " + home.getFileName());
        if (args.length > 0) new ProcessBuilder(home + "/bin/java", "Fork").inheritIO().start().waitFor();
    }
}
END
# A stand-in for the real JDK, which can be upgraded.
mkdir -p real/lib
ln -s "$JAVA_HOME"/{bin,conf} real && ln -s "$JAVA_HOME"/lib/* real/lib && cp "$JAVA_HOME/release" real || exit

"$ctl" home jdk --jdk real > /dev/null || exit
jdk/bin/javac Fork.java && jdk/bin/java Fork again
echo "its own image: $(env -u HOME -u XDG_CACHE_HOME -u DEWAR_CACHE jdk/bin/java -Xlog:cache Fork | grep -c 'using the JDK image .*/jdk/lib/dewar/')"

sed -i -E 's/^(JAVA_(RUNTIME_)?VERSION="[0-9]+)/\1.9/' real/release
echo "upgraded:" && jdk/bin/java Fork 2>&1
touch real/lib/libnew.so
echo "upgraded with a new file:" && jdk/bin/java Fork 2>&1 | sed -E "s#$PWD/##g; s/now [^,]*/now N/"
JAVA_HOME=$PWD/jdk "$ctl" home jdk > /dev/null
echo "refreshed:" && jdk/bin/java Fork 2>&1

"$ctl" home real 2>&1 | sed "s#$PWD/##"
"$ctl" home other --jdk real/lib 2>&1 | sed "s#$PWD/##; q"
