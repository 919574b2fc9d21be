#include <jni.h>

int add(int a, int b) { return a + b; }
int apply(int (*function)(int), int argument) { return function(argument); }

JNIEXPORT jint Java_wide_Natives_add(JNIEnv *env, jclass class, jint a, jint b) { return a + b; }

JNIEXPORT jint Java_wide_Natives_callBack(JNIEnv *env, jclass class, jint i) {
    static jmethodID twice;
    if (!twice) twice = (*env)->GetStaticMethodID(env, class, "twice", "(I)I");
    return (*env)->CallStaticIntMethod(env, class, twice, i);
}

JNIEXPORT jint Java_wide_Natives_readCount(JNIEnv *env, jobject this) {
    static jfieldID count;
    if (!count) count = (*env)->GetFieldID(env, (*env)->GetObjectClass(env, this), "count", "I");
    return (*env)->GetIntField(env, this, count);
}

JNIEXPORT jint Java_wide_Natives_sum(JNIEnv *env, jclass class, jintArray array) {
    jint sum = 0, length = (*env)->GetArrayLength(env, array);
    jint *elements = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
    for (jint i = 0; i < length; i++) sum += elements[i];
    (*env)->ReleasePrimitiveArrayCritical(env, array, elements, JNI_ABORT);
    return sum;
}

JNIEXPORT jstring Java_wide_Natives_echo(JNIEnv *env, jclass class, jstring text) {
    const char *bytes = (*env)->GetStringUTFChars(env, text, NULL);
    jstring copy = (*env)->NewStringUTF(env, bytes);
    (*env)->ReleaseStringUTFChars(env, text, bytes);
    return copy;
}
