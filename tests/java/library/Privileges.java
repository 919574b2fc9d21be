import java.security.*;
import java.util.*;

/** The protection domains on the stack, for the JDKs that still have access control. */
@SuppressWarnings("removal")
public class Privileges {
    static final Permission WANTED = new RuntimePermission("wanted");

    static boolean isGranted() {
        try {
            AccessController.checkPermission(WANTED);
            return true;
        } catch (AccessControlException denied) {
            return false;
        }
    }

    public static void main(String[] args) throws Exception {
        Check.value("by default", Privileges::isGranted);
        if (Runtime.version().feature() >= 24) return;
        ProtectionDomain own = Privileges.class.getProtectionDomain();
        Policy.setPolicy(new Policy() {
            public boolean implies(ProtectionDomain domain, Permission permission) { return domain == own; }
        });
        AccessControlContext nothing = new AccessControlContext(new ProtectionDomain[] {new ProtectionDomain(null, new Permissions())});
        PrivilegedAction<Boolean> check = Privileges::isGranted;
        Check.value("by policy", Privileges::isGranted);
        Check.value("restricted", () -> AccessController.doPrivileged(check, nothing));
        Check.value("regained", () -> AccessController.doPrivileged((PrivilegedAction<Boolean>) () -> AccessController.doPrivileged(check), nothing));
        Check.value("restricted when hot", () -> {
            for (int i = 0; i < 20_000; i++) if (AccessController.doPrivileged(check, nothing)) return i;
            return "always";
        });
        Thread heir = AccessController.doPrivileged((PrivilegedAction<Thread>) () -> new Thread(() -> Check.value("inherited", Privileges::isGranted)), nothing);
        heir.start();
        heir.join();
    }
}
