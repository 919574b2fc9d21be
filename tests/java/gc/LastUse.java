// modes: int mixed
// flags: -Xmx120m
// An interpreted method's variable keeps its object after its last use, but never at the price of an OutOfMemoryError.
import java.lang.ref.WeakReference;

public class LastUse {
    public static void main(String[] args) {
        byte[] first = new byte[64 << 20];
        WeakReference<Object> weak = new WeakReference<>(first);
        System.gc();
        System.out.println("kept " + !weak.refersTo(null));
        System.out.println(new byte[64 << 20].length + ", then kept " + !weak.refersTo(null));
    }
}
