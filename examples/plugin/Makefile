# Builds the example backend against an installed singa. To try it:
#     make && SINGA_PLUGIN_PATH=$PWD singa devices
CFLAGS ?= -O2 -Wall -Wextra
SOURCES = device.c functions.c kernels.c math.c

singa-example.so: $(SOURCES) example.h line.h
	$(CC) -std=c11 -fPIC -fvisibility=hidden $$(pkg-config --cflags singa-plugin) $(CFLAGS) \
		-shared $(LDFLAGS) -o $@ $(SOURCES) -lm

install: singa-example.so
	install -D -t "$(DESTDIR)$$(pkg-config --variable=plugindir singa-plugin)" $<

clean:
	rm -f singa-example.so

.PHONY: install clean
