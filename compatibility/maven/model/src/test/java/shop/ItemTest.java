package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ItemTest {
    @ParameterizedTest
    @CsvSource({"1, 50", "9, 450", "10, 450"})
    void tenAreCheaper(int count, int price) {
        assertEquals(price, Item.builder().cents(50).build().price(count));
    }

    @Test
    void lombokWritesToString() {
        assertEquals("Item(name=tea, cents=3)", new Item("tea", 3).toString());
    }
}
