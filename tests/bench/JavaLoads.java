import java.io.*;
import java.lang.management.ManagementFactory;
import java.net.*;
import java.nio.file.*;
import java.sql.*;
import java.util.*;
import java.util.concurrent.Callable;
import javax.xml.transform.stream.*;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.document.*;
import org.apache.lucene.index.*;
import org.apache.lucene.search.*;
import org.apache.lucene.store.*;
import org.eclipse.jetty.server.*;
import org.eclipse.jetty.server.handler.*;

/** Usage: JavaLoads NAME CPU_SECONDS. Gives a real program the same job over and over, in the current folder. */
public class JavaLoads {
    static final String TEXT = "/usr/share/common-licenses/GPL-3";

    /** FORMAT for each number below COUNT. */
    static String each(int count, String format) {
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < count; i++)
            text.append(format.replace("#", Integer.toString(i)));
        return text.toString();
    }

    static void write(String name, String text) throws IOException {
        Files.createDirectories(Paths.get(name).toAbsolutePath().getParent());
        Files.write(Paths.get(name), text.getBytes("UTF-8"));
    }

    static void require(boolean succeeded) {
        if (!succeeded)
            throw new IllegalStateException("the program failed");
    }

    static Callable<?> h2() throws Exception {
        Statement sql = DriverManager.getConnection("jdbc:h2:./shop").createStatement();
        return () -> {
            sql.execute("create table sale(id int primary key, buyer varchar, price decimal); create index on sale(buyer)");
            sql.execute("insert into sale select x, 'buyer ' || mod(x * 7919, 1009), x / 7.0 from system_range(1, 5000)");
            sql.execute("select a.buyer, sum(b.price) from sale a join sale b on a.buyer = b.buyer group by a.buyer order by 2");
            return sql.execute("drop table sale");
        };
    }

    static Callable<?> jetty() throws Exception {
        Server server = new Server(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        ResourceHandler files = new ResourceHandler();
        files.setResourceBase(new File(TEXT).getParent());
        server.setHandler(files);
        server.start();
        URL page = new URL("http", "127.0.0.1", ((ServerConnector)server.getConnectors()[0]).getLocalPort(), "/BSD");
        return () -> {
            try (BufferedReader reply = new BufferedReader(new InputStreamReader(page.openStream()))) {
                return reply.lines().count();
            }
        };
    }

    static Callable<?> lucene() throws Exception {
        List<String> lines = Files.readAllLines(Paths.get(TEXT));
        return () -> {
            Directory index = new ByteBuffersDirectory();
            try (IndexWriter writer = new IndexWriter(index, new IndexWriterConfig(new StandardAnalyzer()))) {
                for (int i = 0; i < 5 * lines.size(); i++)
                    writer.addDocument(Arrays.asList(new TextField("text", lines.get(i % lines.size()), Field.Store.YES)));
            }
            IndexSearcher searcher = new IndexSearcher(DirectoryReader.open(index));
            for (String word : lines.get(10).trim().split(" "))
                searcher.search(new FuzzyQuery(new Term("text", word)), 10);
            return index;
        };
    }

    static Callable<?> groovy() {
        String script = each(10, "def f#(n) { (1..n).collect { \"w${it % 1#}\" }.countBy { it }.sort { -it.value } }; f#(500)\n");
        return () -> new groovy.lang.GroovyShell().evaluate(script);
    }

    static Callable<?> rhino() {
        org.mozilla.javascript.Context context = org.mozilla.javascript.Context.enter();
        String script = "var all = []; for (var i = 0; i < 3000; i++) all.push({name: 'n' + i * 7919 % 1009, at: Math.sin(i)});"
            + "JSON.parse(JSON.stringify(all)).sort((a, b) => a.at - b.at).map(a => a.name.replace(/(\\d)\\1/g, '$1')).join()";
        return () -> context.evaluateString(context.initStandardObjects(), script, "job", 1, null);
    }

    static Callable<?> clojure() {
        String script = "(->> (slurp \"" + TEXT + "\") (re-seq #\"\\w+\") (partition 2 1) (map vec) frequencies (into (sorted-map)) pr-str)";
        return () -> clojure.java.api.Clojure.var("clojure.core", "load-string").invoke(script);
    }

    static Callable<?> saxon() {
        String style = "<transform xmlns='http://www.w3.org/1999/XSL/Transform' version='3.0'><template match='/'>"
            + "<for-each-group select='//sale' group-by='substring(@buyer, 1, 3)'><sort select='sum(current-group())'/>"
            + "<copy-of select='current-group()[matches(@buyer, \"1.*2\")]'/></for-each-group></template></transform>";
        String sales = "<sales>" + each(5000, "<sale buyer='b#'>#.5</sale>") + "</sales>";
        return () -> {
            new net.sf.saxon.TransformerFactoryImpl().newTransformer(new StreamSource(new StringReader(style)))
                .transform(new StreamSource(new StringReader(sales)), new StreamResult(new StringWriter()));
            return null;
        };
    }

    static Callable<?> scalac() throws Exception {
        write("Sales.scala", each(10, "case class Sale#(buyer: String, prices: List[Int]) { def best = prices.groupBy(_ % 7).map { case (k, v) => k -> v.sum } }\n"));
        return () -> {
            require(new scala.tools.nsc.MainClass().process(new String[] {"-usejavacp", "-nowarn", "Sales.scala"}));
            return null;
        };
    }

    static Callable<?> ant() throws Exception {
        write("build.xml", "<project><target name='all'><copy todir='texts'><fileset dir='" + new File(TEXT).getParent() + "'/></copy>"
            + "<replaceregexp match='(\\w+) (\\w+)' replace='\\2 \\1' flags='g'><fileset dir='texts'/></replaceregexp>"
            + "<checksum algorithm='SHA-512'><fileset dir='texts'/></checksum><tar destfile='texts/all.bz2' basedir='texts' compression='bzip2'/>"
            + "<delete dir='texts'/></target></project>");
        return () -> {
            org.apache.tools.ant.Project project = new org.apache.tools.ant.Project();
            project.init();
            org.apache.tools.ant.ProjectHelper.configureProject(project, new File("build.xml"));
            project.executeTarget("all");
            return null;
        };
    }

    static Callable<?> maven() throws Exception {
        String head = "<project><modelVersion>4.0.0</modelVersion><packaging>pom</packaging>";
        String top = "<groupId>shop</groupId><artifactId>top</artifactId><version>1</version>";
        write("pom.xml", head + top + "<modules>" + each(100, "<module>m#</module>") + "</modules></project>");
        for (int i = 0; i < 100; i++)
            write("m" + i + "/pom.xml", head + "<parent>" + top + "</parent><artifactId>m" + i + "</artifactId></project>");
        System.setProperty("maven.multiModuleProjectDirectory", ".");
        String[] arguments = {"--offline", "--quiet", "-Dmaven.repo.local=repository", "validate"};
        return () -> {
            require(new org.apache.maven.cli.MavenCli().doMain(arguments, ".", System.out, System.err) == 0);
            return null;
        };
    }

    public static void main(String[] arguments) throws Exception {
        com.sun.management.OperatingSystemMXBean system = (com.sun.management.OperatingSystemMXBean)ManagementFactory.getOperatingSystemMXBean();
        Callable<?> job = (Callable<?>)JavaLoads.class.getDeclaredMethod(arguments[0]).invoke(null);
        do
            job.call();
        while (system.getProcessCpuTime() < 1e9 * Double.parseDouble(arguments[1]));
        System.exit(0);
    }
}
