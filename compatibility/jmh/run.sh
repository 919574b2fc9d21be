# JMH runs a benchmark in a forked JVM, with its profiler of allocation.
# needs: org.openjdk.jmh:jmh-generator-annprocess:1.37
java -Djmh.ignoreLock=true -cp ".:$LIB/*" org.openjdk.jmh.Main -f 1 -wi 1 -w 300ms -i 2 -r 300ms -prof gc -foe true -rf csv -o log &&
    cut -d, -f1,2,4 jmh-result.csv | grep -v 'gc\.time'
