// modes: mixed comp stress
// flags: -Xbatch
// Compiled code copies an object field by field, if it is of the class that calls `clone`.
public class Clones {
    static class Base implements Cloneable {
        byte small = -3; boolean flag = true; char letter = 60000; volatile long wide = -1; final Object name = "base"; float real = 1;

        Base copy() throws CloneNotSupportedException { return (Base) clone(); }
        @Override public String toString() { return small + " " + flag + " " + (int) letter + " " + wide + " " + name + " " + real; }
    }

    static class Derived extends Base {
        double extra = 0.5;

        @Override public String toString() { return super.toString() + " " + extra; }
    }

    static class Refusing {
        Object copy() throws CloneNotSupportedException { return clone(); }
    }

    public static void main(String[] args) throws Exception {
        int hash = 0;
        for (int round = 0; round < 30_000; round++) {
            Base original = round > 20_000 && round % 3 == 0 ? new Derived() : new Base();
            original.wide = round;
            Base copy = original.copy();
            original.small = 7;
            hash = hash * 31 + copy.toString().hashCode();
            try {
                if (round % 5 == 0) hash += new Refusing().copy().hashCode();
            } catch (CloneNotSupportedException e) {
                hash++;
            }
        }
        System.out.println(hash);
    }
}
