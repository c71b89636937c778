# A .cl file among a library's sources is embedded in it as text; see embed.sh.
SUFFIXES = .cl
.cl.lo:
	$(AM_V_at)$(MKDIR_P) $(@D) && $(SHELL) $(srcdir)/plugins/kernels/embed.sh $< >$*.cl.c
	$(AM_V_CC)$(LTCOMPILE) -c -o $@ $*.cl.c && rm $*.cl.c
EXTRA_DIST += plugins/kernels/embed.sh
