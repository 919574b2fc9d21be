import com.github.luben.zstd.*;
import com.sun.jna.*;
import java.io.*;
import java.sql.*;
import java.util.Arrays;
import java.util.Random;

public class Libraries {
    public interface C extends Library {
        interface Order extends Callback { int invoke(Pointer left, Pointer right); }
        interface Start extends Callback { Pointer invoke(Pointer argument); }

        void qsort(int[] items, long count, long size, Order order);
        int snprintf(byte[] buffer, long size, String format, Object... arguments);
        int pthread_create(long[] thread, Pointer attributes, Start start, Pointer argument);
        int pthread_join(long thread, Pointer result);
    }

    static void sqlite() throws SQLException {
        try (Connection connection = DriverManager.getConnection("jdbc:sqlite:numbers.db")) {
            org.sqlite.Function.create(connection, "bits", new org.sqlite.Function() {
                @Override protected void xFunc() throws SQLException { result(Integer.bitCount(value_int(0))); }
            });
            connection.createStatement().execute("create table numbers (n integer primary key, name text)");
            connection.setAutoCommit(false);
            PreparedStatement insert = connection.prepareStatement("insert into numbers values (?, ?)");
            for (int n = 0; n < 50_000; n++) {
                insert.setInt(1, n);
                insert.setString(2, "né " + n);
                insert.execute();
            }
            ResultSet row = connection.createStatement().executeQuery("select sum(bits(n)), max(name) from numbers");
            System.out.println(row.getLong(1) + " " + row.getString(2));
        }
    }

    static void jna() {
        C c = Native.load("c", C.class);
        int[] items = new Random(1).ints(5000).toArray();
        c.qsort(items, items.length, 4, (left, right) -> Integer.compare(left.getInt(0), right.getInt(0)));
        byte[] buffer = new byte[64];
        c.snprintf(buffer, buffer.length, "%d %s %.2f", Arrays.hashCode(items), "text", 2.5);
        long[] thread = new long[1];
        C.Start start = argument -> {
            System.out.println("on a native thread: " + Native.toString(buffer));
            return null;
        };
        System.out.println(c.pthread_create(thread, null, start, null) + c.pthread_join(thread[0], null));
        java.lang.ref.Reference.reachabilityFence(start);
    }

    static void zstd() throws IOException {
        byte[] plain = Arrays.toString(new Random(2).ints(500_000, 0, 100).toArray()).getBytes(), packed = Zstd.compress(plain);
        System.out.println(packed.length + " " + Arrays.equals(plain, new ZstdInputStream(new ByteArrayInputStream(packed)).readAllBytes()));
    }

    public static void main(String[] args) throws Exception {
        sqlite();
        jna();
        zstd();
    }
}
