# Libraries with native code: SQLite's JDBC driver, JNA and zstd-jni, each with calls back into Java where it has them.
# needs: org.xerial:sqlite-jdbc:3.50.3.0 net.java.dev.jna:jna:5.18.1 com.github.luben:zstd-jni:1.5.7-4
java -cp ".:$LIB/*" Libraries
