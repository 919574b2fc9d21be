# A jdb session in methods that have been optimised: breakpoints, steps, variables, evaluation, watches, exceptions, hot swap.
# modes: int mixed stress
cat > Debuggee.java <<'END'
import java.util.*;

public class Debuggee {
    static int rounds;
    int total;

    static class Greeter {
        static String greet(String name) {
            return "hello " + name;
        }
    }

    int square(int n) {
        int result = n * n;
        return result;
    }

    long work(int n, String label) {
        long wide = n * 3L;
        double half = n / 2.0;
        int[] pair = {n, n + 1};
        if (n < 0) ready();
        total += square(pair[1]);
        return wide + total;
    }

    static void ready() {
        rounds++;
    }

    static void fail(int n) {
        if (n < 0) throw new IllegalStateException("at " + n);
    }

    static int guarded(int n) {
        try {
            fail(n);
            return 0;
        } catch (IllegalStateException e) {
            return 1;
        }
    }

    public static void main(String[] args) throws Exception {
        Debuggee it = new Debuggee();
        int caught = 0;
        for (int i = 0; i < 200_000; i++) {
            it.work(i % 50 - 1, "warm");
            caught += guarded(i % 1000 - 1) + Greeter.greet("x").length();
        }
        it.total = 0;
        warm();
        synchronized (it) {
            System.out.println("work: " + it.work(-5, "cold"));
        }
        System.out.println("work: " + it.work(6, "again"));
        System.out.println("guarded: " + guarded(-7));
        System.out.println(Greeter.greet("world"));
        Thread other = new Thread(() -> ready(), "other");
        other.start();
        other.join();
        System.out.println(rounds + " " + caught);
    }

    static void warm() {}
}
END
mkdir swapped
sed 's/"hello "/"goodbye "/' Debuggee.java > swapped/Debuggee.java
"$JAVA_HOME/bin/javac" -g Debuggee.java && "$JAVA_HOME/bin/javac" -g swapped/Debuggee.java || exit

mkfifo output
"$JAVA" -Xbatch -agentlib:jdwp=transport=dt_socket,server=y,suspend=y,address=127.0.0.1:0 Debuggee > output &
debuggee=$!
exec 3< output
read -r listening <&3
coproc "$JAVA_HOME/bin/jdb" -attach "127.0.0.1:${listening##* }" 2>&1
exec 4<&"${COPROC[0]}" 5>&"${COPROC[1]}"

# Prints jdb's answer, up to the prompt of a stopped thread. Where its idle prompt falls is a race.
answer() {
    local text='' next
    while [[ ! $text =~ (main|other)\[[0-9]+\]\ $ ]] && IFS= read -r -N1 -t 60 next <&4; do text+=$next; done
    printf '%s\n' "$text" | sed -E 's/(^|[^t])> /\1/g; s/id=[0-9]+|@[0-9a-f]+//g; /^ *$/d'
}

answer > /dev/null
while read -r command; do
    echo "# $command"
    echo "$command" >&5
    answer
done <<'END'
stop in Debuggee.warm
cont
stop in Debuggee.ready
cont
where
up
locals
print pair[1] + wide
dump this
set wide = 1000
set label = "changed"
print label.toUpperCase()
print this.square(9)
lock this
threadlocks
clear Debuggee.ready
step up
step
step
next
locals
stepi
step up
watch Debuggee.total
cont
unwatch Debuggee.total
watch access Debuggee.total
cont
unwatch access Debuggee.total
catch java.lang.IllegalStateException
cont
where
ignore java.lang.IllegalStateException
step
step
print e.getMessage()
redefine Debuggee$Greeter swapped/Debuggee$Greeter.class
stop at Debuggee$Greeter:9
cont
trace method exit
cont
untrace
stop in Debuggee.ready
cont
print Debuggee.rounds
cont
END
cat <&3
wait $debuggee
echo "exit $?"
