package study;

import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** A reusable, growing buffer for the binary formats and for JSON rows. */
final class Buffer {
    private ByteBuffer bytes = ByteBuffer.allocate(256);

    boolean isEmpty() {
        return bytes.position() == 0;
    }

    /** The contents. The buffer is empty afterwards. */
    byte[] take() {
        byte[] contents = Arrays.copyOf(bytes.array(), bytes.position());
        bytes.clear();
        return contents;
    }

    Buffer tag(int value) {
        room(1).put((byte) value);
        return this;
    }

    Buffer raw(byte[] value) {
        room(value.length).put(value);
        return this;
    }

    /** Zigzag, then seven bits a byte. */
    Buffer number(long value) {
        long rest = (value << 1) ^ (value >> 63);
        room(10);
        for (; (rest & ~0x7FL) != 0; rest >>>= 7) {
            bytes.put((byte) (rest | 0x80));
        }
        bytes.put((byte) rest);
        return this;
    }

    static long number(ByteBuffer source) {
        long value = 0;
        for (int shift = 0; ; shift += 7) {
            byte next = source.get();
            value |= (next & 0x7FL) << shift;
            if (next >= 0) {
                return (value >>> 1) ^ -(value & 1);
            }
        }
    }

    Buffer text(byte[] value) {
        return number(value.length).raw(value);
    }

    static byte[] text(ByteBuffer source) {
        byte[] value = new byte[(int) number(source)];
        source.get(value);
        return value;
    }

    Buffer json(String literal) {
        return raw(literal.getBytes(StandardCharsets.ISO_8859_1));
    }

    Buffer jsonString(byte[] utf8) {
        for (byte next : utf8) {
            if (next == '"' || next == '\\' || (next >= 0 && next < ' ')) {
                String text = new String(utf8, StandardCharsets.UTF_8);
                return tag('"').raw(JsonStringEncoder.getInstance().quoteAsUTF8(text)).tag('"');
            }
        }
        return tag('"').raw(utf8).tag('"');
    }

    private ByteBuffer room(int needed) {
        if (bytes.remaining() < needed) {
            bytes = ByteBuffer.allocate(2 * (bytes.position() + needed)).put(bytes.flip());
        }
        return bytes;
    }
}
