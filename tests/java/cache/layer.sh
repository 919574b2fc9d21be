# modes: mixed
# A layer survives tar, and gives a run with no cache of its own the JDK image and compiled code.
cat > Work.java <<'END'
public class Work {
    static int step(int i) { return i % 3 == 0 ? i / 3 : i * 3 + 1; }
    public static void main(String[] args) throws Exception {
        long sum = 0;
        for (int i = 0; i < 1000; i++) sum += step(i);
        System.out.println(sum);
        if (args.length > 0) {
            new java.io.File("ready").createNewFile();
            Thread.sleep(60_000);
        }
    }
}
END
"$JAVA_HOME/bin/javac" Work.java || exit
ctl=$(dirname "$DEWAR")/dewarctl
"$ctl" warm --layer made -- -Xbatch Work 2> /dev/null | sed 's/[0-9.]* MB/N MB/'
"$ctl" warm --runs 1 --layer made --while 'until [ -e ready ]; do sleep 0.05; done' -- -Xbatch Work serve 2> /dev/null | sed 's/[0-9.]* MB/N MB/'
"$ctl" warm -- Missing 2>&1 | tail -1
mkdir moved && tar -cf - made | tar -xf - -C moved
run() { env -u HOME -u XDG_CACHE_HOME -u DEWAR_CACHE DEWAR_CACHE_BASE=moved/made "$JAVA" "$@" 2>&1; }
run -Xlog:cache -Xbatch -XX:+PrintCompilation Work > out
echo "image: $(grep -c 'using the JDK image moved/made' out), compiled again: $(grep -c 'Work::step' out)"
chmod o+w moved/made
run Work
"$JAVA" Work > /dev/null
"$ctl" cache verify | sed 's/^[0-9]* files/N files/'
"$ctl" cache clear > /dev/null
find "$DEWAR_CACHE" -mindepth 1 | wc -l
