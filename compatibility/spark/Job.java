import org.apache.spark.sql.SparkSession;

public class Job {
    public static void main(String[] args) {
        var spark = SparkSession.builder().master(args[0]).appName("job").config("spark.executor.memory", "768m")
            .config("spark.cores.max", 2).config("spark.scheduler.minRegisteredResourcesRatio", 1)
            .config("spark.sql.shuffle.partitions", 8).config("spark.sql.autoBroadcastJoinThreshold", -1).getOrCreate();
        spark.sql("""
            select name, count(*) as orders, sum(amount) as total
            from (select id % 1000 as customer, hash(id) % 100 as amount from range(2000000))
            join (select id as customer, concat('group ', id % 7) as name from range(1000)) using (customer)
            group by name order by name""").show();
        System.out.println("executors: " + (spark.sparkContext().getExecutorMemoryStatus().size() - 1));
        spark.stop();
    }
}
