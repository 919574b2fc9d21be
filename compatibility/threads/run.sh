# A million virtual threads park and wake.
# jdk: 21
java -cp . ManyThreads
