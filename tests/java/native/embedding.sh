# modes: mixed
# The VM as libjvm.so: under a C program, and under the JDK's own launcher.
mkdir -p server
if "$JAVA" -version 2>&1 | grep -q Dewar; then ln -s "$DEWAR" server/libjvm.so; else rmdir server && ln -s "$JAVA_HOME/lib/server" .; fi
cat > Guest.java <<'END'
public class Guest {
    static native void tick();
    public static void main(String[] args) {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        Thread daemon = new Thread(() -> { while (true) tick(); });
        daemon.setDaemon(true);
        if (args == null) daemon.start();
        Thread main = Thread.currentThread();
        new Thread(() -> System.out.println("worker of " + main.getName() + " " + System.getProperty("from"))).start();
    }
}
END
cat > host.c <<'END'
#include <dlfcn.h>
#include <jni.h>
#include <stdio.h>
#include <unistd.h>
static volatile int ticks;
static void tick(void) { ticks++; usleep(100); }
int main(int count, char **words) {
    void *library = dlopen(words[1], RTLD_NOW | RTLD_GLOBAL);
    jint (*create)(JavaVM **, JNIEnv **, void *) = dlsym(library, "JNI_CreateJavaVM");
    jint (*created)(JavaVM **, jsize, jsize *) = dlsym(library, "JNI_GetCreatedJavaVMs");
    JavaVMOption options[] = {{"-Djava.class.path=."}, {"-Dfrom=C"}, {"-Xnonsense"}};
    JavaVMInitArgs arguments = {JNI_VERSION_1_8, 3, options, JNI_TRUE};
    JavaVM *vm, *found;
    JNIEnv *env;
    jsize before, after;
    created(&found, 1, &before);
    int status = create(&vm, &env, &arguments);
    created(&found, 1, &after);
    printf("created %d: %d then %d, the same %d\n", status, before, after, found == vm);
    fflush(stdout);
    jclass guest = (*env)->FindClass(env, "Guest");
    (*env)->RegisterNatives(env, guest, &(JNINativeMethod) {"tick", "()V", tick}, 1);
    (*env)->CallStaticVoidMethod(env, guest, (*env)->GetStaticMethodID(env, guest, "main", "([Ljava/lang/String;)V"), NULL);
    printf("destroyed %d\n", (*vm)->DestroyJavaVM(vm));
    int last = ticks;
    usleep(20000);
    created(&found, 1, &after);
    printf("%d left, daemon stopped %d, ", after, ticks <= last + 1);
    printf("env %d, ", (*vm)->GetEnv(vm, (void **) &env, JNI_VERSION_1_8));
    printf("attach %d\n", (*vm)->AttachCurrentThread(vm, (void **) &env, NULL));
}
END
gcc -Wall -Werror -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" -o host host.c -ldl && "$JAVA_HOME/bin/javac" Guest.java || exit
./host "$PWD/server/libjvm.so"
"$JAVA_HOME/bin/java" -XXaltjvm="$(readlink -f server)" -Dfrom=launcher Guest
