# Record files, and the messages that Apache SINGA keeps in them.
