# modes: mixed
# jdk: 17
# Each package runs a jar where it is unpacked, on a jlinked runtime with only java.base, and with nowhere to write.
"$HERE/../../../packaging/build" packages "$(dirname "$DEWAR")" > /dev/null || exit
echo 'public class App { public static void main(String[] a) { System.out.println(System.getProperty("java.vm.vendor") + " " + ModuleLayer.boot().modules()); } }' > App.java
"$JAVA_HOME/bin/javac" App.java && "$JAVA_HOME/bin/jar" -c -f app.jar -e App App.class || exit
"$JAVA_HOME/bin/jlink" --add-modules java.base --compress 2 --output runtime > /dev/null 2>&1 || exit
mkdir tarball && tar -xzf packages/*.tar.gz -C tarball --strip-components 1 || exit
prefixes=(tarball)
if command -v dpkg-deb > /dev/null; then
    dpkg-deb -x packages/*.deb deb && prefixes+=(deb/usr) || exit
fi
for prefix in "${prefixes[@]}"; do
    echo "$(env -i JAVA_HOME="$PWD/runtime" "$prefix/bin/dewar" -jar app.jar);" $(ls "$prefix/share/man/man1")
done | uniq
JAVA_HOME=runtime tarball/bin/dewarctl home home > /dev/null && home/bin/java -jar app.jar
