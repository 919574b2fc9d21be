# Gradle builds and tests the Maven case's modules twice, with its daemon and test workers.
# tools: gradle
cp -r "$CASES"/maven/{model,service} .
export GRADLE_USER_HOME=$LIB/gradle
trap 'gradle --stop > /dev/null' EXIT
for _ in first second; do
    gradle --console=plain --no-build-cache clean test jacocoTestReport > build.log || { cat build.log; exit 1; }
    grep -E 'PASSED|FAILED' build.log | sort
done
cat ./*/build/reports/jacoco/test/jacocoTestReport.csv
