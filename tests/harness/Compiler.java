import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.spi.ToolProvider;

/** Runs javac for each line of arguments, which tabs separate. Answers with a line of its errors, which is empty for success. */
public class Compiler {
    public static void main(String[] args) throws Exception {
        ToolProvider javac = ToolProvider.findFirst("javac").orElseThrow();
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = requests.readLine()) != null; ) {
            StringWriter said = new StringWriter();
            int code = javac.run(new PrintWriter(said), new PrintWriter(said), line.split("\t"));
            System.out.println(code == 0 ? "" : (said + "exit code " + code).replace('\n', '\0'));
        }
    }
}
