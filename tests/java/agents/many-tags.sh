# With few weak cells left, the tags of dead objects are dropped, and a walk that tags more than fits fails with an error.
# modes: mixed
cat > agent.c <<'END'
#include <jvmti.h>

static jvmtiEnv *tool;
#define T(function, ...) (*tool)->function(tool, ##__VA_ARGS__)

JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    (*vm)->GetEnv(vm, (void **) &tool, JVMTI_VERSION_1_2);
    // Without a value this only asks whether the property can be set.
    return T(SetSystemProperty, "java.class.path", NULL) | T(AddCapabilities, &(jvmtiCapabilities) {.can_tag_objects = 1});
}

JNIEXPORT void Java_Main_leaveCells(JNIEnv *jni, jclass main, jint count) {
    jweak spare[count];
    for (int i = 0; i < count; i++) spare[i] = (*jni)->NewWeakGlobalRef(jni, main);
    while ((*jni)->NewWeakGlobalRef(jni, main)) {}
    (*jni)->ExceptionClear(jni);
    for (int i = 0; i < count; i++) (*jni)->DeleteWeakGlobalRef(jni, spare[i]);
}

JNIEXPORT jint Java_Main_tag(JNIEnv *jni, jclass main, jobject object) { return T(SetTag, object, 1); }

static jint on_object(jlong class_tag, jlong size, jlong *tag, jint length, void *data) { return *tag = 2, 0; }

JNIEXPORT jint Java_Main_tagAll(JNIEnv *jni, jclass main) {
    return T(IterateThroughHeap, 0, NULL, &(jvmtiHeapCallbacks) {on_object}, NULL);
}
END
cat > Main.java <<'END'
public class Main {
    static native void leaveCells(int count);
    static native int tag(Object object);
    static native int tagAll();

    static Object[] many = new Object[1_000_000];

    public static void main(String[] args) {
        leaveCells(10_000);
        int errors = 0;
        for (int i = 1; i <= 12_000; i++) {
            errors |= tag(new Object());
            if (i % 2000 == 0) System.gc();
        }
        for (int i = 0; i < many.length; i++) many[i] = new Object();
        System.out.println(errors);
        System.out.println(tagAll());
    }
}
END
gcc -shared -fPIC -w -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" agent.c -o libagent.so && "$JAVA_HOME/bin/javac" Main.java || exit
"$JAVA" "-agentpath:$PWD/libagent.so" Main
