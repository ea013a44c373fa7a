package study;

import java.util.Map;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.CompressionType;
import org.rocksdb.DataBlockIndexType;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;

/** Spends memory and disk to save CPU. Kafka Streams already gives every file a 10-bit bloom filter. */
public final class RocksTuning implements RocksDBConfigSetter {
    static {
        RocksDB.loadLibrary();
    }

    private static final Cache BLOCKS = new LRUCache(256L << 20);

    @Override
    public void setConfig(String store, Options options, Map<String, Object> settings) {
        BlockBasedTableConfig tables = (BlockBasedTableConfig) options.tableFormatConfig();
        tables.setBlockCache(BLOCKS);
        tables.setDataBlockIndexType(DataBlockIndexType.kDataBlockBinaryAndHash);
        options.setTableFormatConfig(tables);
        options.setCompressionType(CompressionType.NO_COMPRESSION);
        options.setAllowConcurrentMemtableWrite(false);
        options.setWriteBufferSize(Long.parseLong((String) settings.get("study.memtable.bytes")));
        if (store.equals("transactions")) {
            // A transaction's first event always misses, and a filter spares it the walk down the skip list.
            options.setMemtablePrefixBloomSizeRatio(0.05);
            options.setMemtableWholeKeyFiltering(true);
        }
    }

    @Override
    public void close(String store, Options options) {}
}
