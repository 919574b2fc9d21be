# The corners of JNI: every result type, local frames, monitors, bounds, and arrays that are held during collections.
cat > Edges.java <<'END'
import java.util.Arrays;

public class Edges {
    static class Base { public String toString() { return "base"; } }
    static class Derived extends Base { public String toString() { return "derived"; } }
    boolean z; byte b; char c; short s; int i; long j; float f; double d;
    boolean z() { return z; } byte b() { return b; } char c() { return c; } short s() { return s; }
    int i() { return i; } long j() { return j; } float f() { return f; } double d() { return d; }
    static double many(double a, int b, double c, int d, float e, long f, double g, int h, double i, int j, double k, double l, double m, float n, Object o) {
        return a + b + c + d + e + f + g + h + i + j + k + l + m + 100 * n + o.toString().length();
    }

    native String primitives();
    static native String nonvirtual(Object derived, Class<?> base);
    static native Object frames(int count);
    static native String reflected(Object method, Object field);
    static native void lock(Object o, boolean enter);
    static native void fail(int how, Object subject);
    static native void hold(byte[] array);
    static native boolean isHeld();
    static native void letGo();

    static void heldDuringCollections(byte[] array) throws InterruptedException {
        Thread holder = new Thread(() -> hold(array));
        holder.start();
        while (!isHeld()) Thread.sleep(1);
        array[2] = 3;
        // HotSpot skips or defers collections meanwhile; none may lose a store.
        Thread collector = new Thread(System::gc);
        collector.start();
        collector.join(200);
        letGo();
        holder.join();
        System.out.println("held: " + Arrays.toString(Arrays.copyOf(array, 3)));
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("edges");
        System.out.println(new Edges().primitives());
        System.out.println(nonvirtual(new Derived(), Base.class) + " " + frames(100_000));
        System.out.println(reflected(Integer.class.getMethod("toHexString", int.class), Integer.class.getField("MAX_VALUE")));
        Object lock = new Object();
        lock(lock, true);
        boolean held = Thread.holdsLock(lock);
        lock(lock, false);
        System.out.println("monitor: " + held + " " + Thread.holdsLock(lock));
        Object[] subjects = {lock, new int[2], "ab", new String[1], new String[1], Runnable.class, Edges.class, Edges.class};
        for (int how = 0; how < subjects.length; how++) {
            try { fail(how, subjects[how]); } catch (Throwable thrown) { System.out.println(how + ": " + thrown.getClass()); }
        }
        byte[] array = new byte[100];
        heldDuringCollections(array);
        System.gc();
        Arrays.fill(array, (byte) 0);
        heldDuringCollections(array);
    }
}
END
cat > edges.c <<'END'
#include <jni.h>
#include <stdio.h>
#include <unistd.h>
#define J(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define ROUND_TRIP(Type, name, letter, value) (J(Set##Type##Field, self, J(GetFieldID, class, name, letter), value), \
    J(Call##Type##Method, self, J(GetMethodID, class, name, "()" letter)) == J(Get##Type##Field, self, J(GetFieldID, class, name, letter)) \
    && J(Get##Type##Field, self, J(GetFieldID, class, name, letter)) == value)
static volatile int held;

jstring Java_Edges_primitives(JNIEnv *env, jobject self) {
    char text[99];
    jclass class = J(GetObjectClass, self);
    jmethodID many = J(GetStaticMethodID, class, "many", "(DIDIFJDIDIDDDFLjava/lang/Object;)D");
    sprintf(text, "%d%d%d%d%d%d%d%d %.1f", ROUND_TRIP(Boolean, "z", "Z", 1), ROUND_TRIP(Byte, "b", "B", -2), ROUND_TRIP(Char, "c", "C", 0xfffe),
        ROUND_TRIP(Short, "s", "S", -3), ROUND_TRIP(Int, "i", "I", -4), ROUND_TRIP(Long, "j", "J", -(1L << 40)), ROUND_TRIP(Float, "f", "F", -1.5f),
        ROUND_TRIP(Double, "d", "D", 1e300), J(CallStaticDoubleMethod, class, many, 1., 2, 3., 4, 5.f, 6L, 7., 8, 9., 10, 11., 12., 13., 14.5f, class));
    return J(NewStringUTF, text);
}
jobject Java_Edges_nonvirtual(JNIEnv *env, jclass c, jobject derived, jclass base) {
    return J(CallNonvirtualObjectMethod, derived, base, J(GetMethodID, base, "toString", "()Ljava/lang/String;"));
}
jobject Java_Edges_frames(JNIEnv *env, jclass c, jint count) {
    jobject kept = J(NewStringUTF, "first");
    J(DeleteLocalRef, c);
    for (int i = 0; i < count; i++) {
        J(PushLocalFrame, 4);
        J(DeleteLocalRef, J(NewByteArray, 1000));
        jobject next = J(PopLocalFrame, i % 2 ? J(NewLocalRef, kept) : J(NewStringUTF, "later"));
        J(DeleteLocalRef, kept);
        kept = next;
    }
    return kept;
}
jobject Java_Edges_reflected(JNIEnv *env, jclass c, jobject method, jobject field) {
    jclass integer = J(FindClass, "java/lang/Integer");
    jmethodID hex = J(FromReflectedMethod, J(ToReflectedMethod, integer, J(FromReflectedMethod, method), JNI_TRUE));
    return J(CallStaticObjectMethod, integer, hex, J(GetStaticIntField, integer, J(FromReflectedField, field)));
}
void Java_Edges_lock(JNIEnv *env, jclass c, jobject o, jboolean enter) { enter ? J(MonitorEnter, o) : J(MonitorExit, o); }
void Java_Edges_fail(JNIEnv *env, jclass c, jint how, jobject subject) {
    jint room[4];
    switch (how) {
        case 0: J(MonitorExit, subject); break;
        case 1: J(GetIntArrayRegion, subject, 1, 2, room); break;
        case 2: J(GetStringRegion, subject, -1, 1, (jchar *) room); break;
        case 3: J(SetObjectArrayElement, subject, 0, c); break;
        case 4: J(GetObjectArrayElement, subject, 1); break;
        case 5: J(AllocObject, subject); break;
        case 6: J(GetStaticFieldID, subject, "i", "I"); break;
        case 7: J(RegisterNatives, subject, &(JNINativeMethod) {"i", "()I", room}, 1); break;
    }
}
void Java_Edges_hold(JNIEnv *env, jclass c, jbyteArray array) {
    jbyte *bytes = J(GetPrimitiveArrayCritical, array, NULL);
    bytes[0] = 1;
    for (held = 1; held;) usleep(1000);
    bytes[1] = 2;
    J(ReleasePrimitiveArrayCritical, array, bytes, 0);
}
jboolean Java_Edges_isHeld(JNIEnv *env, jclass c) { return held; }
void Java_Edges_letGo(JNIEnv *env, jclass c) { held = 0; }
END
gcc -Wall -Werror -shared -fPIC -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" -o libedges.so edges.c && "$JAVA_HOME/bin/javac" Edges.java || exit
"$JAVA" -Xmx32m -XX:+UseG1GC -Djava.library.path=. Edges
