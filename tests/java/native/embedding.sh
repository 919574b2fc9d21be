# modes: mixed
# The VM as libjvm.so: under a C program, and under the JDK's own launcher.
mkdir -p server
if "$JAVA" -version 2>&1 | grep -q Dewar; then ln -s "$DEWAR" server/libjvm.so; else rmdir server && ln -s "$JAVA_HOME/lib/server" .; fi
cat > Guest.java <<'END'
public class Guest {
    public static void main(String[] args) {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook")));
        Thread main = Thread.currentThread();
        new Thread(() -> System.out.println("worker of " + main.getName() + " " + System.getProperty("from"))).start();
    }
}
END
cat > host.c <<'END'
#include <dlfcn.h>
#include <jni.h>
#include <stdio.h>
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
    (*env)->CallStaticVoidMethod(env, guest, (*env)->GetStaticMethodID(env, guest, "main", "([Ljava/lang/String;)V"), NULL);
    printf("destroyed %d\n", (*vm)->DestroyJavaVM(vm));
}
END
gcc -Wall -Werror -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" -o host host.c -ldl && "$JAVA_HOME/bin/javac" Guest.java || exit
./host "$PWD/server/libjvm.so"
"$JAVA_HOME/bin/java" -XXaltjvm="$(readlink -f server)" -Dfrom=launcher Guest
