package shop;

import lombok.Builder;
import lombok.Value;

@Value
@Builder
public class Item {
    String name;
    int cents;

    public int price(int count) {
        return count >= 10 ? cents * count * 9 / 10 : cents * count;
    }
}
