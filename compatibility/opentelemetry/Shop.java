package shop;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

@EnableAutoConfiguration
@RestController
public class Shop {
    private final JdbcTemplate database;

    Shop(JdbcTemplate database) {
        this.database = database;
    }

    /** The query has a span only if the agent has carried the request's context to the other thread. */
    @GetMapping("/squares/{number}")
    Map<String, Object> square(@PathVariable("number") int number) {
        return CompletableFuture.supplyAsync(() -> database.queryForMap("select power(?, 2) as square", number)).join();
    }

    public static void main(String[] args) throws Exception {
        try (var context = SpringApplication.run(Shop.class, args)) {
            String server = "http://127.0.0.1:" + context.getEnvironment().getProperty("local.server.port");
            for (String path : new String[] {"/squares/3", "/squares/12"}) {
                var request = HttpRequest.newBuilder(URI.create(server + path)).build();
                System.out.println("answer " + HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
            }
        }
    }
}
