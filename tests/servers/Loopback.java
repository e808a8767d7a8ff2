import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import jdk.internal.org.objectweb.asm.*;

/**
 * An agent that binds every socket to loopback, whatever address the server asks for.
 *
 * Hive and Unity Catalog have no setting for their address, and a test server must not be open to the network.
 */
public class Loopback implements ClassFileTransformer, Opcodes {
    // Every socket of the JDK binds through this method of sun.nio.ch.Net.
    static final String BIND = "bind(Ljava/net/ProtocolFamily;Ljava/io/FileDescriptor;Ljava/net/InetAddress;I)V";
    static final int ADDRESS_ARGUMENT = 2;

    public static void premain(String arguments, Instrumentation instrumentation) throws Exception {
        // Netty's native transport would bind without the JDK.
        System.setProperty("io.netty.transport.noNative", "true");
        System.setProperty("com.linecorp.armeria.transportType", "nio");
        Class<?> net = Class.forName("sun.nio.ch.Net");
        instrumentation.addTransformer(new Loopback(), true);
        instrumentation.retransformClasses(net);
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] code) {
        if (!"sun/nio/ch/Net".equals(name)) return null;
        ClassWriter writer = new ClassWriter(ClassWriter.COMPUTE_MAXS);
        new ClassReader(code).accept(new ClassVisitor(ASM8, writer) {
            @Override
            public MethodVisitor visitMethod(int access, String method, String type, String generic, String[] thrown) {
                MethodVisitor body = super.visitMethod(access, method, type, generic, thrown);
                return BIND.equals(method + type) ? withLoopbackAddress(body) : body;
            }
        }, 0);
        return writer.toByteArray();
    }

    static MethodVisitor withLoopbackAddress(MethodVisitor body) {
        return new MethodVisitor(ASM8, body) {
            @Override
            public void visitCode() {
                super.visitCode();
                visitMethodInsn(
                    INVOKESTATIC, "java/net/InetAddress", "getLoopbackAddress", "()Ljava/net/InetAddress;", false);
                visitVarInsn(ASTORE, ADDRESS_ARGUMENT);
            }
        };
    }
}
