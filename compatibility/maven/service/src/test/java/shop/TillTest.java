package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.mockito.Mockito.*;

import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Random;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.mockito.InjectMocks;
import org.mockito.Mock;
import org.mockito.junit.jupiter.MockitoExtension;

@ExtendWith(MockitoExtension.class)
class TillTest {
    @Mock Function<String, Item> stock;
    @Mock Item finalClass;
    @InjectMocks Till till;

    @Test
    void finalAndStaticMethods() {
        LocalDate day = LocalDate.of(2000, 1, 2);
        when(stock.apply("tea")).thenReturn(finalClass);
        when(finalClass.price(2)).thenReturn(7);
        try (var dates = mockStatic(LocalDate.class, CALLS_REAL_METHODS)) {
            dates.when(LocalDate::now).thenReturn(day);
            assertEquals("2000-01-02: 7", till.receipt("tea", 2));
        }
        verify(finalClass).price(2);
    }

    @Test
    void constructors() {
        try (var made = mockConstruction(Random.class, (random, context) -> when(random.nextInt()).thenReturn(4))) {
            assertEquals(4, till.ticket());
            assertEquals(1, made.constructed().size());
        }
    }

    @Test
    void aClassThatIsHot() {
        var list = spy(new ArrayList<String>());
        list.add("one");
        doReturn(9).when(list).size();
        assertEquals("one 9", list.get(0) + " " + list.size());
    }
}
