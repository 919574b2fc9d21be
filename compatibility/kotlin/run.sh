# The Kotlin compiler compiles a program, which then runs.
# needs: org.jetbrains.kotlin:kotlin-compiler-embeddable:2.2.20
set -e
library=$(echo "$LIB"/kotlin-stdlib-2*.jar)
java -cp "$LIB/*" org.jetbrains.kotlin.cli.jvm.K2JVMCompiler -no-stdlib -no-reflect -cp "$library" -d out Shapes.kt
sha256sum out/*.class
java -cp "out:$library" ShapesKt
