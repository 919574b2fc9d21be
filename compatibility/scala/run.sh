# The Scala 3 compiler compiles a program, which then runs.
# needs: org.scala-lang:scala3-compiler_3:3.7.3
set -e
mkdir out
java -cp "$LIB/*" dotty.tools.dotc.Main -usejavacp -d out Terms.scala
sha256sum out/*.class
java -cp "out:$LIB/*" terms
