# By role: a resource type, names, and operations. Names follow the prefix, and one that ends in * is a prefixed ACL.
gateway:
  - {type: topic, names: ["*"], operations: [Create, Read, Write, DescribeConfigs, AlterConfigs, Delete]}
  - {type: group, names: [workers, readers], operations: [Describe]}
worker:
  - {type: topic, names: ["*"], operations: [Write]}
  - {type: topic, names: [events, shuffle, changelog, catalog, installation], operations: [Create, Read, DescribeConfigs]}
  - {type: topic, names: [shuffle], operations: [Delete]}
  - {type: group, names: [workers], operations: [Read]}
  - {type: group, names: [readers], operations: [Describe]}
  - {type: transactionalId, names: ["partition-*"], operations: [Write]}
archiver:
  - {type: topic, names: [events], operations: [Create, Read, DescribeConfigs]}
  - {type: topic, names: [shuffle, changelog, catalog], operations: [Create, Describe, DescribeConfigs]}
  - {type: topic, names: [installation], operations: [Create, Read, Write, DescribeConfigs]}
  - {type: group, names: [archivers], operations: [Read]}
  - {type: group, names: [readers], operations: [Describe]}
