import jakarta.servlet.http.*;
import java.io.IOException;
import java.net.*;
import java.net.http.*;
import java.nio.file.*;
import java.sql.*;
import java.util.*;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.*;
import org.apache.catalina.Context;
import org.apache.catalina.startup.Tomcat;

/** Standard output has the verdicts, and standard error the figures. */
public class Soak {
    static final int CLIENTS = 4;
    static final AtomicLong SERVED = new AtomicLong(), FAILED = new AtomicLong();
    /** Clients share it, so that a deployment is removed only once its requests have been answered. */
    static final ReadWriteLock SWITCH = new ReentrantReadWriteLock(true);
    static String path;

    /** Each deployment has its own copy of this class. */
    public static class Till extends HttpServlet {
        @Override protected void doGet(HttpServletRequest request, HttpServletResponse response) throws IOException {
            String key = request.getParameter("key");
            try (Connection database = new org.h2.Driver().connect("jdbc:h2:mem:soak;DB_CLOSE_DELAY=-1", new Properties());
                 Statement statement = database.createStatement()) {
                statement.execute("merge into items key (id) values (" + key + ", " + request.getParameter("price") + ")");
                ResultSet row = statement.executeQuery("select price * 2 from items where id = " + key);
                row.next();
                response.getWriter().print(getClass().getClassLoader() == ClassLoader.getSystemClassLoader() ? "shared" : row.getString(1));
            } catch (SQLException e) {
                throw new IOException(e);
            }
        }
    }

    static void ask(int number, int port) {
        HttpClient client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).proxy(HttpClient.Builder.NO_PROXY).build();
        for (int price = 0; ; price = (price + 1) % 1_000_000) {
            SWITCH.readLock().lock();
            try {
                URI uri = URI.create("http://127.0.0.1:%d%s/?key=%d&price=%d".formatted(port, path, price % 500 * CLIENTS + number, price));
                String answer = client.send(HttpRequest.newBuilder(uri).build(), HttpResponse.BodyHandlers.ofString()).body();
                if (!answer.equals(String.valueOf(2 * price))) throw new IOException("the answer is " + answer);
                SERVED.incrementAndGet();
            } catch (IOException | InterruptedException e) {
                if (FAILED.incrementAndGet() < 10) e.printStackTrace();
            } finally {
                SWITCH.readLock().unlock();
            }
        }
    }

    static Context deploy(Tomcat tomcat, int number) {
        Context context = tomcat.addContext("/v" + number, Path.of("app").toAbsolutePath().toString());
        Tomcat.addServlet(context, "till", "Soak$Till");
        context.addServletMappingDecoded("/", "till");
        SWITCH.writeLock().lock();
        path = context.getPath();
        SWITCH.writeLock().unlock();
        return context;
    }

    static void inspect(String command, String sign) throws Exception {
        Process jcmd = new ProcessBuilder("jcmd", String.valueOf(ProcessHandle.current().pid()), command).start();
        if (!new String(jcmd.getInputStream().readAllBytes()).contains(sign) || jcmd.waitFor() != 0) System.out.println(command + " failed");
    }

    static long residentMegabytes() throws IOException {
        return Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[1]) >> 8;
    }

    public static void main(String[] args) throws Exception {
        java.util.logging.Logger.getLogger("").setLevel(java.util.logging.Level.SEVERE);
        Files.copy(Path.of("Soak$Till.class"), Files.createDirectories(Path.of("app/WEB-INF/classes")).resolve("Soak$Till.class"));
        DriverManager.getConnection("jdbc:h2:mem:soak;DB_CLOSE_DELAY=-1").createStatement().execute("create table items (id int primary key, price int)");
        Tomcat tomcat = new Tomcat();
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        tomcat.getHost();
        tomcat.start();
        Context current = deploy(tomcat, 0);
        for (int i = 0; i < CLIENTS; i++) {
            int number = i;
            new Thread(() -> ask(number, tomcat.getConnector().getLocalPort())).start();
        }
        List<Long> sizes = new ArrayList<>();
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000_000L;
        do {
            Thread.sleep(1000);
            Context next = deploy(tomcat, sizes.size() + 1);
            tomcat.getHost().removeChild(current);
            current = next;
            if (sizes.size() % 2 == 0) inspect("Thread.print", "Soak.main"); else inspect("GC.class_histogram", "java.lang.String");
            sizes.add(residentMegabytes());
            long busy = ProcessHandle.current().info().totalCpuDuration().orElseThrow().toMillis();
            System.err.printf("%d deployments, %d requests, %d ms of CPU, %d MB resident%n", sizes.size(), SERVED.get(), busy, residentMegabytes());
        } while (System.nanoTime() < end);
        // The first half is for warming up.
        long settled = Collections.max(sizes.subList(0, sizes.size() / 2 + 1));
        System.out.println("served: " + (SERVED.get() > 0) + ", failed: " + FAILED + ", flat: " + (Collections.max(sizes) <= settled * 1.1));
        System.exit(0);
    }
}
