package shop;

import java.time.LocalDate;
import java.util.Random;
import java.util.function.Function;
import lombok.RequiredArgsConstructor;

@RequiredArgsConstructor
public class Till {
    private final Function<String, Item> stock;

    public String receipt(String name, int count) {
        if (count < 0) throw new IllegalArgumentException();
        return LocalDate.now() + ": " + stock.apply(name).price(count);
    }

    public int ticket() {
        return new Random().nextInt();
    }
}
