# Maven builds and tests two modules with Lombok, JUnit 5, Mockito and JaCoCo. Mockito attaches its agent to the forked JVM.
mvn -B verify > build.log || { cat build.log; exit 1; }
grep -E 'Tests run:|BUILD' build.log | sed 's/, Time elapsed.*//'
cat ./*/target/site/jacoco/jacoco.csv
