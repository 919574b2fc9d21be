package shop;

import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.Id;
import java.util.List;
import java.util.stream.IntStream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.data.jpa.repository.JpaRepository;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RestController;

/** A small web service: JSON over HTTP, from JPA on H2. */
@SpringBootApplication
@RestController
public class Shop {
    private final Items items;

    Shop(Items items) {
        this.items = items;
        items.saveAll(IntStream.range(0, 500).mapToObj(number -> new Item("item " + number, number % 50)).toList());
    }

    @GetMapping("/shelves/{shelf}")
    List<Item> shelf(@PathVariable int shelf) {
        return items.findByShelf(shelf);
    }

    public static void main(String[] args) {
        System.setProperty("server.address", "127.0.0.1");
        SpringApplication.run(Shop.class, args);
    }
}

interface Items extends JpaRepository<Item, Long> {
    List<Item> findByShelf(int shelf);
}

@Entity
class Item {
    @Id @GeneratedValue public Long id;
    public String name;
    public int shelf;

    Item() {}

    Item(String name, int shelf) {
        this.name = name;
        this.shelf = shelf;
    }
}
