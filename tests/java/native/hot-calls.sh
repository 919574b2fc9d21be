# modes: mixed
# Native methods that compiled code calls often: every kind of argument and result, exceptions, frames and rebinding; and
# threads that cross without fences while the world is stopped, also where membarrier(2) is refused from the start or later.
cat > Hot.java <<'END'
import java.util.*;

public class Hot {
    boolean z = true; byte b = -2; char c = 0xfffd; short s = -4; int i = -5; long j = -6L << 40; float f = 7.5f; double d = -8.25;

    static native long ints(int a, int b, int c, int d, int e, int f, byte g, char h);
    static native double floats(float a, float b, float c, float d, float e, float f, float g, float h);
    native double mixed(Object a, double b, long c, Object d, float e);
    static native Object pick(int which, Object a, Object b, Object c, Object d, Object e, Object f, Object g);
    static native boolean toBoolean(int x);
    static native byte toByte(int x);
    static native char toChar(int x);
    static native short toShort(int x);
    static native float toFloat(int x);
    native double fields();
    static native int kinds(Object argument);
    static native Object callBack(Object kept, int turn);
    static native int bound();
    static native void bind(int which);
    static native int bump(int[] array);
    static native void refuseBarrier();

    static String callers;

    static void called(int turn) {
        if (turn % 10_000 == 9_999) {
            System.gc();
            callers = Arrays.stream(new Throwable().getStackTrace()).limit(3).map(it -> it.getMethodName() + it.isNativeMethod()).toList().toString();
        }
        if (turn % 1000 == 1) throw new IllegalStateException();
    }

    static long turn(Hot hot, int n) {
        Object[] objects = {null, "a", n, hot, null, new int[1], Hot.class};
        Object picked = pick(n % 7, objects[0], objects[1], objects[2], objects[3], objects[4], objects[5], objects[6]);
        long sum = ints(n, 2, 3, 4, 5, -6, (byte) -7, '\uffff') + (picked == objects[n % 7] ? 1 : 0) + kinds(hot);
        sum += (long) (floats(n, 2, 3, 4, 5, 6, 7, 8) + hot.mixed(null, 0.5 * n, 1L << 33, hot, 3) + hot.fields() + toFloat(n));
        sum += (toBoolean(n) == true ? 1 : 0) + toByte(n) + toChar(-n) + toShort(n * 3);
        try {
            Object fresh = new int[] {n};
            return sum + (callBack(fresh, n) == fresh ? 1 : 0);
        } catch (IllegalStateException thrown) {
            return -sum;
        }
    }

    static int sumBound() {
        int sum = 0;
        try {
            for (int n = 0; n < 30_000; n++) sum += bound();
        } catch (UnsatisfiedLinkError unbound) {
            return -1;
        }
        return sum;
    }

    static volatile boolean isDone;
    static volatile int rounds;

    /** Each call sees objects that have just been made, and so are about to move. */
    static void cross() {
        int[] lasting = new int[3];
        for (int n = 1; !isDone; n++) {
            Hot hot = new Hot();
            hot.i = n;
            if (hot.fields() != 1 - 2 + 0xfffd - 4 + n + (double) hot.j + 7.5 - 8.25 || bump(lasting) != n || lasting[1] != n) {
                System.out.println("wrong at " + n);
            }
            if (n % 2000 == 0) rounds++;
        }
    }

    static void collectWhileCrossing(int times) {
        for (int n = 0; n < times; n++) {
            for (int seen = rounds; rounds - seen < 3; ) Thread.yield();
            if (n % 4 == 0) System.gc();
        }
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("hot");
        if (args[0].equals("early")) refuseBarrier();
        long sum = 0;
        Hot hot = new Hot();
        for (int n = 0; n < 50_000; n++) sum = 31 * sum + turn(hot, n);
        System.out.println(sum + " " + callers);
        for (int which : new int[] {1, 2, 0, 1}) {
            bind(which);
            System.out.println(sumBound());
        }
        List<Thread> threads = List.of(new Thread(Hot::cross), new Thread(Hot::cross));
        threads.forEach(Thread::start);
        collectWhileCrossing(120);
        if (args[0].equals("late")) refuseBarrier();
        collectWhileCrossing(40);
        isDone = true;
        for (Thread thread : threads) thread.join();
    }
}
END
cat > hot.c <<'END'
#include <errno.h>
#include <jni.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NATIVE(type, name, ...) JNIEXPORT type Java_Hot_##name(JNIEnv *env, jobject self, ##__VA_ARGS__)
#define J(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)

NATIVE(jlong, ints, jint a, jint b, jint c, jint d, jint e, jint f, jbyte g, jchar h) {
    return a + 3L * b + 9L * c + 27L * d + 81L * e + 243L * f + 729L * g + 2187L * h;
}
NATIVE(jdouble, floats, float a, float b, float c, float d, float e, float f, float g, float h) {
    return a + 3. * b + 9. * c + 27. * d + 81. * e + 243. * f + 729. * g + 2187. * h;
}
NATIVE(jdouble, mixed, jobject a, jdouble b, jlong c, jobject d, jfloat e) { return !a + 2 * b + c + 4 * J(IsSameObject, self, d) + 8 * e; }
NATIVE(jobject, pick, jint which, jobject a, jobject b, jobject c, jobject d, jobject e, jobject f, jobject g) {
    return (jobject[]) {a, b, c, d, e, f, g}[which];
}
/* These leave more in the register than their Java types hold. */
NATIVE(jint, toBoolean, jint x) { return x; }
NATIVE(jint, toByte, jint x) { return x; }
NATIVE(jint, toChar, jint x) { return x; }
NATIVE(jint, toShort, jint x) { return x; }
NATIVE(jfloat, toFloat, jint x) { return x / 4.f; }

NATIVE(jdouble, fields) {
    static jfieldID ids[8];
    for (int n = 0; !ids[7]; n++) ids[n] = J(GetFieldID, J(GetObjectClass, self), (char[]) {"zbcsijfd"[n], 0}, (char[]) {"ZBCSIJFD"[n], 0});
    return (double) J(GetBooleanField, self, ids[0]) + J(GetByteField, self, ids[1]) + J(GetCharField, self, ids[2])
        + J(GetShortField, self, ids[3]) + J(GetIntField, self, ids[4]) + J(GetLongField, self, ids[5])
        + J(GetFloatField, self, ids[6]) + J(GetDoubleField, self, ids[7]);
}

NATIVE(jint, kinds, jobject argument) {
    int kinds = 10 * J(GetObjectRefType, self) + J(GetObjectRefType, argument);
    J(DeleteLocalRef, argument);
    return kinds;
}

NATIVE(jobject, callBack, jobject kept, jint turn) {
    jobject local = J(NewLocalRef, kept);
    J(CallStaticVoidMethod, self, J(GetStaticMethodID, self, "called", "(I)V"), turn);
    if (J(ExceptionCheck)) return 0;
    return J(IsSameObject, kept, local) && J(IsSameObject, self, J(FindClass, "Hot")) ? kept : 0;
}

static jint one(void) { return 1; }
static jint two(void) { return 2; }
NATIVE(void, bind, jint which) {
    if (which) J(RegisterNatives, self, &(JNINativeMethod) {"bound", "()I", which == 1 ? one : two}, 1);
    else J(UnregisterNatives, self);
}

NATIVE(jint, bump, jintArray array) {
    jint *elements = J(GetPrimitiveArrayCritical, array, 0), value = ++elements[1];
    J(ReleasePrimitiveArrayCritical, array, elements, 0);
    return value;
}

/* For all threads of this process. A system that has no such filters runs the rest as it is. */
NATIVE(void, refuseBarrier) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &(struct sock_fprog) {4, steps});
}
END
gcc -O1 -shared -fPIC -w -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" hot.c -o libhot.so && "$JAVA_HOME/bin/javac" Hot.java || exit
for refusal in early late; do
    "$JAVA" -Xbatch -Xmx32m -Djava.library.path=. Hot "$refusal"
    echo "exit $?"
done
