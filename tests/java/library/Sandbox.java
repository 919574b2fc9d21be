// jdk: 17 21
// flags: -Djava.security.manager=allow

import java.io.FileInputStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.security.AccessController;
import java.security.Permission;
import java.security.Policy;
import java.security.PrivilegedAction;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.List;
import java.util.PropertyPermission;
import java.util.concurrent.CompletableFuture;

/** An installed security manager, with a policy that grants this program one property. */
@SuppressWarnings("removal")
public class Sandbox {
    record Point(int x) {}

    static class Manager extends SecurityManager {
        final List<String> packages = new ArrayList<>();
        List<String> context() { return List.of(getClassContext()).stream().map(Class::getName).limit(2).toList(); }
        @Override public void checkPackageAccess(String name) {
            if (name.equals("java.util.zip") || name.equals("javax.naming")) throw new SecurityException(name);
            super.checkPackageAccess(name);
        }
    }

    public static void main(String[] args) {
        Policy.setPolicy(new Policy() {
            @Override public boolean implies(ProtectionDomain domain, Permission permission) {
                return domain.getClassLoader() != Sandbox.class.getClassLoader() || permission.equals(new PropertyPermission("user.dir", "read"));
            }
        });
        Manager manager = new Manager();
        Check.value("load the classes that the checks use", () -> manager.context() + " " + new PropertyPermission("a", "read").getName());
        System.setSecurityManager(manager);
        Check.value("granted", () -> System.getProperty("user.dir") != null);
        Check.value("property", () -> System.getProperty("user.home"));
        Check.value("file", () -> new FileInputStream("/etc/passwd"));
        Check.action("streams", () -> System.setErr(System.out));
        Check.value("privileged", () -> AccessController.doPrivileged((PrivilegedAction<String>) () -> System.getProperty("user.home")));
        Check.value("by reflection", () -> System.class.getMethod("getProperty", String.class).invoke(null, "user.home"));
        Check.value("by handle", () -> MethodHandles.lookup().findStatic(System.class, "getenv", MethodType.methodType(String.class, String.class)).invoke("HOME"));
        Check.action("access", () -> Point.class.getDeclaredField("x").setAccessible(true));
        Check.value("loader", () -> new ClassLoader() {});
        Check.value("in a pool", () -> CompletableFuture.supplyAsync(() -> "ran").get());
        Check.value("call sites", () -> new Point(1) + " " + List.of(1, 2).stream().map(n -> n * 2).toList());
        Check.value("a forbidden package", () -> new java.util.zip.Adler32().getValue());
        Check.value("and by name", () -> Class.forName("javax.naming.Name"));
        Check.value("hot", () -> {
            for (int i = 0; i < 20_000; i++) {
                try { return System.getProperty("user.home"); } catch (SecurityException denied) { continue; }
            }
            return "always denied";
        });
    }
}
