# What a native agent's walks of the heap show of primitive values and of classes, and functions that need no capability.
cat > agent.c <<'END'
#include <jvmti.h>
#include <stdio.h>

static jvmtiEnv *tool;
static long sums[6];
#define T(function, ...) (*tool)->function(tool, ##__VA_ARGS__)
#define SAY(...) (printf(__VA_ARGS__), puts(""), fflush(stdout))

JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    (*vm)->GetEnv(vm, (void **) &tool, JVMTI_VERSION_1_2);
    SAY("verbose: %d %d", T(SetVerboseFlag, JVMTI_VERBOSE_GC, JNI_FALSE), T(SetVerboseFlag, 3, JNI_FALSE));
    SAY("exhaustion: %d", T(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_RESOURCE_EXHAUSTED, NULL));
    return T(AddCapabilities, &(jvmtiCapabilities) {.can_tag_objects = 1});
}

static jint on_field(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo *info, jlong class_tag, jlong *tag, jvalue value,
        jvmtiPrimitiveType type, void *data) {
    long number = type == 'D' ? value.d : type == 'J' ? value.j : type == 'S' ? value.s : type == 'I' ? value.i : 0;
    if (*tag != 4) sums[kind == JVMTI_HEAP_REFERENCE_STATIC_FIELD] += number * (info->field.index + 1) + type;
    return 0;
}

static jint on_array(jlong class_tag, jlong size, jlong *tag, jint count, jvmtiPrimitiveType type, const void *elements, void *data) {
    sums[2] += type + 1000 * ((jlong *) elements)[count - 1];
    return 0;
}

static jint on_string(jlong class_tag, jlong size, jlong *tag, const jchar *text, jint length, void *data) {
    sums[3] += length * text[length - 1];
    return 0;
}

static jint on_reference(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo *info, jlong class_tag, jlong referrer_class_tag,
        jlong size, jlong *tag, jlong *referrer_tag, jint length, void *data) {
    if (kind == JVMTI_HEAP_REFERENCE_SUPERCLASS) sums[4]++, sums[5] += info != NULL;
    return JVMTI_VISIT_OBJECTS;
}

JNIEXPORT void Java_Main_survey(JNIEnv *jni, jclass main, jobjectArray objects) {
    for (int i = 0; i < (*jni)->GetArrayLength(jni, objects); i++) T(SetTag, (*jni)->GetObjectArrayElement(jni, objects, i), i + 1);
    jvmtiHeapCallbacks callbacks = {NULL, on_reference, on_field, on_array, on_string};
    for (int follows = 0; follows < 2; follows++) {
        int error = follows ? T(FollowReferences, JVMTI_HEAP_FILTER_UNTAGGED, NULL, NULL, &callbacks, NULL)
                            : T(IterateThroughHeap, JVMTI_HEAP_FILTER_UNTAGGED, NULL, &callbacks, NULL);
        SAY("error %d: fields %ld, statics %ld, arrays %ld, strings %ld, superclasses %ld, with details %ld",
            error, sums[0], sums[1], sums[2], sums[3], sums[4], sums[5]);
    }
}
END
cat > Main.java <<'END'
class Parent { short small = -3; static int inherited = 5; }
class Child extends Parent { Object link; double real = 70; static long large = 1L << 40; }

public class Main {
    static native void survey(Object[] objects);

    public static void main(String[] args) {
        survey(new Object[] {new Child(), Child.class, new long[] {1, 2, 9}, "ab\u20ac".repeat(2), Parent.class, Object.class});
    }
}
END
gcc -shared -fPIC -w -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" agent.c -o libagent.so && "$JAVA_HOME/bin/javac" Main.java || exit
"$JAVA" "-agentpath:$PWD/libagent.so" Main
