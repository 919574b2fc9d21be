# A native agent: phases, events, tags, stack traces, monitors, suspension and errors.
cat > agent.c <<'END'
#include <jvmti.h>
#include <stdio.h>
#include <string.h>

static jvmtiEnv *tool;
static int collections, freed, contended;
static jrawMonitorID lock;
#define T(function, ...) (*tool)->function(tool, ##__VA_ARGS__)
#define SAY(...) (printf(__VA_ARGS__), puts(""), fflush(stdout))

static int phase(void) { jvmtiPhase now; T(GetPhase, &now); return now; }
static char *thread_name(jthread thread) { jvmtiThreadInfo info; T(GetThreadInfo, thread, &info); return info.name; }
static void on_init(jvmtiEnv *t, JNIEnv *jni, jthread thread) { SAY("init: phase %d, thread %s", phase(), thread_name(thread)); }
static void on_death(jvmtiEnv *t, JNIEnv *jni) { SAY("death"); }
static void on_collection(jvmtiEnv *t) { collections++; }
static void on_contended(jvmtiEnv *t, JNIEnv *jni, jthread thread, jobject object) { contended |= !strcmp(thread_name(thread), "worker"); }
static void on_start(jvmtiEnv *t, JNIEnv *jni, jthread thread) { if (!strcmp(thread_name(thread), "worker")) SAY("worker starts"); }
static void on_end(jvmtiEnv *t, JNIEnv *jni, jthread thread) { if (!strcmp(thread_name(thread), "worker")) SAY("worker ends"); }

static void on_free(jvmtiEnv *t, jlong tag) {
    T(RawMonitorEnter, lock);
    freed += tag;
    T(RawMonitorNotify, lock);
    T(RawMonitorExit, lock);
}

static void on_prepare(jvmtiEnv *t, JNIEnv *jni, jthread thread, jclass class) {
    char *name, *source;
    jint count, status;
    jmethodID *methods;
    T(GetClassSignature, class, &name, NULL);
    if (strcmp(name, "LWatched;")) return;
    T(GetSourceFileName, class, &source);
    T(GetClassStatus, class, &status);
    T(GetClassMethods, class, &count, &methods);
    SAY("prepared %s from %s: status %d, %d methods", name, source, status, count);
}

JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    if ((*vm)->GetEnv(vm, (void **) &tool, JVMTI_VERSION_1_2) || !strcmp(options, "fail")) return 1;
    char *error;
    int refusal = T(SetEventNotificationMode, JVMTI_ENABLE, JVMTI_EVENT_BREAKPOINT, NULL);
    T(GetErrorName, refusal, &error);
    SAY("load: %s, phase %d, breakpoints: %s", options, phase(), error);
    jvmtiCapabilities can = {
        .can_tag_objects = 1, .can_generate_object_free_events = 1, .can_generate_garbage_collection_events = 1,
        .can_get_source_file_name = 1, .can_get_line_numbers = 1, .can_suspend = 1, .can_generate_monitor_events = 1,
        .can_get_owned_monitor_stack_depth_info = 1, .can_get_monitor_info = 1,
    };
    jvmtiEventCallbacks callbacks = {
        .VMInit = on_init, .VMDeath = on_death, .ThreadStart = on_start, .ThreadEnd = on_end, .ClassPrepare = on_prepare,
        .GarbageCollectionFinish = on_collection, .ObjectFree = on_free, .MonitorContendedEnter = on_contended,
    };
    jvmtiEvent events[] = {
        JVMTI_EVENT_VM_INIT, JVMTI_EVENT_VM_DEATH, JVMTI_EVENT_THREAD_START, JVMTI_EVENT_THREAD_END, JVMTI_EVENT_CLASS_PREPARE,
        JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, JVMTI_EVENT_OBJECT_FREE, JVMTI_EVENT_MONITOR_CONTENDED_ENTER,
    };
    int failed = T(AddCapabilities, &can) | T(SetEventCallbacks, &callbacks, sizeof callbacks) | T(CreateRawMonitor, "lock", &lock);
    for (int i = 0; i < sizeof events / sizeof *events; i++) failed |= T(SetEventNotificationMode, JVMTI_ENABLE, events[i], NULL);
    return failed | T(SetSystemProperty, "given", "by the agent");
}

JNIEXPORT void Agent_OnUnload(JavaVM *vm) { SAY("unload"); }

JNIEXPORT void Java_Main_tag(JNIEnv *jni, jclass main, jobject object, jlong tag) { T(SetTag, object, tag); }

JNIEXPORT void Java_Main_collect(JNIEnv *jni, jclass main, jobject kept) {
    jlong tag;
    T(ForceGarbageCollection);
    T(RawMonitorEnter, lock);
    while (!freed) T(RawMonitorWait, lock, 0);
    T(RawMonitorExit, lock);
    T(GetTag, kept, &tag);
    SAY("collected %d, freed %d, kept %ld, exit without entry %d", collections > 0, freed, tag, T(RawMonitorExit, lock));
}

JNIEXPORT jint Java_Main_await(JNIEnv *jni, jclass main, jlong millis) {
    T(RawMonitorEnter, lock);
    int outcome = T(RawMonitorWait, lock, millis);
    return outcome + 1000 * T(RawMonitorExit, lock);
}

static jint on_object(jlong class_tag, jlong size, jlong *tag, jint length, void *count) {
    *tag = 100 + ++*(int *) count;
    return JVMTI_VISIT_OBJECTS;
}

static jint on_reference(jvmtiHeapReferenceKind kind, const jvmtiHeapReferenceInfo *info, jlong class_tag, jlong referrer_class_tag,
        jlong size, jlong *tag, jlong *referrer_tag, jint length, void *kinds) {
    if (*tag > 100 && kind == JVMTI_HEAP_REFERENCE_FIELD) ((int *) kinds)[0] += 10 + info->field.index;
    if (*tag > 100 && kind == JVMTI_HEAP_REFERENCE_ARRAY_ELEMENT) ((int *) kinds)[1] += 10 + info->array.index;
    if (*tag > 100 && kind == JVMTI_HEAP_REFERENCE_STATIC_FIELD) ((int *) kinds)[2] += 10 + info->field.index;
    return JVMTI_VISIT_OBJECTS;
}

JNIEXPORT void Java_Main_survey(JNIEnv *jni, jclass main, jclass class) {
    int count = 0, kinds[3] = {0};
    jvmtiHeapCallbacks objects = {.heap_iteration_callback = on_object}, references = {.heap_reference_callback = on_reference};
    int failed = T(IterateThroughHeap, 0, class, &objects, &count) | T(FollowReferences, 0, NULL, NULL, &references, kinds);
    SAY("survey: error %d, %d objects, fields %d, elements %d, statics %d", failed, count, kinds[0], kinds[1], kinds[2]);
}

JNIEXPORT void Java_Main_inspect(JNIEnv *jni, jclass main, jthread thread, jobject monitor) {
    jvmtiFrameInfo frames[2];
    jvmtiMonitorStackDepthInfo *held;
    jvmtiMonitorUsage usage;
    jint count, state;
    char *name;
    int first = T(SuspendThread, thread), second = T(SuspendThread, thread);
    T(GetThreadState, thread, &state);
    SAY("suspended: %d %d, state %x, contended %d", first, second, state, contended);
    T(GetStackTrace, thread, 0, 2, frames, &count);
    for (int i = 0; i < count; i++) T(GetMethodName, frames[i].method, &name, NULL, NULL), SAY("  in %s", name);
    T(GetOwnedMonitorStackDepthInfo, thread, &count, &held);
    T(GetObjectMonitorUsage, monitor, &usage);
    SAY("holds %d at depth %d; owner %s, %d entering", count, held[0].stack_depth, thread_name(usage.owner), usage.waiter_count);
    first = T(ResumeThread, thread), second = T(ResumeThread, thread);
    SAY("resumed: %d %d", first, second);
}
END
cat > Main.java <<'END'
class Watched {
    int first;
    Object next;
    static Watched root;
    static final Object INNER = new Object();
    static void inner() { synchronized (INNER) {} }
    static synchronized void outer() { inner(); }
}

public class Main {
    static native void tag(Object object, long tag);
    static native void collect(Object kept);
    static native int await(long millis);
    static native void survey(Class<?> type);
    static native void inspect(Thread thread, Object monitor);

    public static void main(String[] args) throws Exception {
        System.out.println(System.getProperty("given"));
        tag(args, 3);
        tag(new Object(), 7);
        collect(args);
        Watched.root = new Watched();
        Watched.root.next = new Watched();
        ((Watched) Watched.root.next).next = new Object[] {null, null, new Watched()};
        survey(Watched.class);
        Thread worker = new Thread(Watched::outer, "worker");
        synchronized (Watched.INNER) {
            worker.start();
            while (worker.getState() != Thread.State.BLOCKED) Thread.sleep(1);
            Thread.sleep(200);
            inspect(worker, Watched.INNER);
        }
        worker.join();
        Thread.currentThread().interrupt();
        System.out.println("interrupted before a raw wait: " + await(20000) + " " + Thread.interrupted() + ", then " + await(1));
        Thread waiter = new Thread(() -> System.out.println("interrupted in one: " + await(20000) + " " + Thread.interrupted()));
        waiter.start();
        Thread.sleep(100);
        waiter.interrupt();
        waiter.join();
    }
}
END
gcc -shared -fPIC -w -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" agent.c -o libagent.so && "$JAVA_HOME/bin/javac" Main.java || exit
"$JAVA" -Dgiven=before "-agentpath:$PWD/libagent.so=options" Main
echo "exit $?"
for agent in "-agentpath:$PWD/libagent.so=fail" -agentlib:absent; do
    "$JAVA" "$agent" Main | head -1
done
