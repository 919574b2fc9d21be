#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>
#include <stdio.h>

static JavaVM *vm;

static void *call(void *unused) {
    JNIEnv *env;
    (*vm)->AttachCurrentThread(vm, (void **) &env, NULL);
    jclass class = (*env)->FindClass(env, "java/lang/Integer");
    jmethodID parse = (*env)->GetStaticMethodID(env, class, "parseInt", "(Ljava/lang/String;)I");
    printf("parsed %d\n", (*env)->CallStaticIntMethod(env, class, parse, (*env)->NewStringUTF(env, "42")));
    (*env)->CallStaticIntMethod(env, class, parse, (*env)->NewStringUTF(env, "x"));
    printf("threw %d\n", (*env)->ExceptionCheck(env));
    (*env)->ExceptionClear(env);
    (*vm)->DetachCurrentThread(vm);
    return NULL;
}

int main(int count, char **words) {
    jint (*create)(JavaVM **, JNIEnv **, void *) = dlsym(dlopen(words[1], RTLD_NOW | RTLD_GLOBAL), "JNI_CreateJavaVM");
    JavaVMInitArgs arguments = {JNI_VERSION_1_8};
    JNIEnv *env;
    pthread_t thread;
    if (create(&vm, &env, &arguments) || pthread_create(&thread, NULL, call, NULL) || pthread_join(thread, NULL)) return 1;
    return (*vm)->DestroyJavaVM(vm);
}
