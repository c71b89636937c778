# Export. This file is read with or without protobuf-c.
