# modes: mixed
# An embedder's own handler of faults gets those of its code, while compiled null checks go on working, even on
# threads that came with every signal blocked.
cat > Nulls.java <<'END'
public class Nulls {
    static int length(int[] array) { return array.length; }
    static void run() {
        int[] array = {1};
        for (int i = 0; i <= 200_000; i++) {
            try { length(i < 200_000 ? array : null); } catch (NullPointerException e) { System.out.println("null"); }
        }
    }
}
END
cat > host.c <<'END'
#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

static char *page;
static void on_fault(int signal, siginfo_t *info, void *context) { mprotect(info->si_addr, 4096, PROT_READ); }

static void block_signals(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, 0);
}

static void run(JNIEnv *env) {
    jclass nulls = (*env)->FindClass(env, "Nulls");
    (*env)->CallStaticVoidMethod(env, nulls, (*env)->GetStaticMethodID(env, nulls, "run", "()V"));
}

static void *attached(void *argument) {
    JavaVM *vm = argument;
    JNIEnv *env;
    block_signals();
    (*vm)->AttachCurrentThread(vm, (void **) &env, 0);
    run(env);
    (*vm)->DetachCurrentThread(vm);
    return 0;
}

int main(int count, char **words) {
    jint (*create)(JavaVM **, JNIEnv **, void *) = dlsym(dlopen(words[1], RTLD_NOW | RTLD_GLOBAL), "JNI_CreateJavaVM");
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, 0);
    page = mmap(0, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    JavaVMOption options[] = {{"-Djava.class.path=."}, {"-Xbatch"}};
    JavaVMInitArgs arguments = {JNI_VERSION_1_8, 2, options, JNI_FALSE};
    JavaVM *vm;
    JNIEnv *env;
    block_signals();
    if (create(&vm, &env, &arguments) != JNI_OK) return 1;
    run(env);
    pthread_t thread;
    pthread_create(&thread, 0, attached, vm);
    pthread_join(thread, 0);
    printf("read %d\n", *(volatile char *) page);
    return 0;
}
END
if "$JAVA" -version 2>&1 | grep -q Dewar; then mkdir server && ln -s "$DEWAR" server/libjvm.so; else ln -s "$JAVA_HOME/lib/server" .; fi
gcc -Wall -Werror -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" -o host host.c -ldl -pthread && "$JAVA_HOME/bin/javac" Nulls.java || exit
./host "$PWD/server/libjvm.so"
