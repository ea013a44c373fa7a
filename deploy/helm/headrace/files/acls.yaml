# By role: a resource type, names, and operations. Names follow the prefix, and one that ends in * is a prefixed ACL.
