# Spark, with a master and two workers on loopback, runs a SQL job with a shuffle. The workers fork the executors.
# needs: org.apache.spark:spark-sql_2.13:4.1.0
# The Hadoop that it brings does not run on JDK 25.
# needs: org.apache.hadoop:hadoop-client-api:3.4.3 org.apache.hadoop:hadoop-client-runtime:3.4.3
export SPARK_HOME=$PWD SPARK_LOCAL_IP=127.0.0.1 SPARK_LOCAL_HOSTNAME=127.0.0.1 SPARK_SCALA_VERSION=2.13 SPARK_LOCAL_DIRS=$PWD/scratch
ln -s "$LIB" jars && touch RELEASE
spark() { java -Xmx1g -Dspark.ui.enabled=false --add-opens=java.base/{sun.nio.ch,java.nio,sun.util.calendar}=ALL-UNNAMED -cp ".:$LIB/*" "$@"; }
spark org.apache.spark.deploy.master.Master --host 127.0.0.1 --port 0 --webui-port 0 > master.log 2>&1 &
until master=$(grep -om1 'spark://[0-9.:]*' master.log); do kill -0 $! && sleep 0.1 || exit 1; done
for worker in 1 2; do
    spark org.apache.spark.deploy.worker.Worker --host 127.0.0.1 --webui-port 0 -c 1 -m 1g -d "work$worker" "$master" > "worker$worker.log" 2>&1 &
done
spark Job "$master"
