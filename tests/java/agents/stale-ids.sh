# modes: mixed
# An agent that asks too early, or about a method whose class has been unloaded, gets an error.
cat > agent.c <<'END'
#include <jvmti.h>
#include <stdio.h>

static jvmtiEnv *tool;
static jmethodID method;

JNIEXPORT jint Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    jint count;
    jclass *classes;
    (*vm)->GetEnv(vm, (void **) &tool, JVMTI_VERSION_1_2);
    printf("classes while loading: %d\n", (*tool)->GetLoadedClasses(tool, &count, &classes));
    return 0;
}

JNIEXPORT void Java_Stale_ask(JNIEnv *jni, jclass self, jobject reflected) {
    char *name = "none";
    if (reflected) method = (*jni)->FromReflectedMethod(jni, reflected);
    int error = (*tool)->GetMethodName(tool, method, &name, NULL, NULL);
    printf("%d %s\n", error, name);
}
END
cat > Stale.java <<'END'
import java.nio.file.*;
public class Stale extends ClassLoader {
    static native void ask(Object method);
    static void load(byte[] bytes) { ask(new Stale().defineClass(null, bytes, 0, bytes.length).getDeclaredMethods()[0]); }
    public static void main(String[] args) throws Exception {
        load(Files.readAllBytes(Path.of("Brief.class")));
        try { System.out.println(new long[1 << 26].length); } catch (OutOfMemoryError softReferencesAreCleared) { System.gc(); }
        ask(null);
    }
}
class Brief { void only() {} }
END
gcc -Wall -Werror -shared -fPIC -I"$JAVA_HOME/include" -I"$JAVA_HOME/include/linux" -o agent.so agent.c || exit
"$JAVA_HOME/bin/javac" Stale.java && "$JAVA" -Xmx32m -agentpath:"$PWD/agent.so" Stale
