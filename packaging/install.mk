# Included by the Makefile.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/panalyze
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions

.PHONY: install uninstall deb

install deb: export SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || date +%s)

# Pages are made as they are installed, so that `sudo make install` writes nothing in the build.
manual = page=$$(packaging/make-manual $1 '$(DOCDIR)' $(BUILD)/$2) && printf '%s\n' "$$page" | \
	install -D -m 644 /dev/stdin '$(DESTDIR)$(MANDIR)/man$(subst .,,$(suffix $1))/$1'
DOCS := README.md CHANGELOG.md LICENSE $(shell find docs -type f)

install: all
	install -D -t '$(DESTDIR)$(BINDIR)' $(BUILD)/pcap $(BUILD)/panalyze
	install -D -m 644 -t '$(DESTDIR)$(LIBDIR)' $(BUILD)/panalyze.so
	install -D -m 644 packaging/completion.bash '$(DESTDIR)$(COMPLETIONDIR)/pcap'
	ln -sf pcap '$(DESTDIR)$(COMPLETIONDIR)/panalyze'
	@$(call manual,pcap.1,pcap --help)
	@$(call manual,panalyze.1,panalyze --help)
	@$(call manual,panalyze-tables.7,panalyze --schema)
	@for file in $(DOCS); do install -D -m 644 $$file '$(DESTDIR)$(DOCDIR)'/$$file || exit; done

uninstall:
	rm -f $(foreach name,pcap panalyze,'$(DESTDIR)$(BINDIR)/$(name)' \
		'$(DESTDIR)$(COMPLETIONDIR)/$(name)' '$(DESTDIR)$(MANDIR)/man1/$(name).1') \
		'$(DESTDIR)$(MANDIR)/man7/panalyze-tables.7' '$(DESTDIR)$(LIBDIR)/panalyze.so'
	@rm -f $(DOCS:%='$(DESTDIR)$(DOCDIR)/%')
	@[ ! -d '$(DESTDIR)$(DOCDIR)' ] || find '$(DESTDIR)$(DOCDIR)' -type d -empty -delete

deb: all
	$(if $(STATIC),$(error a package names its libraries as dependencies; leave out STATIC=1))
	@MAKE='$(MAKE)' packaging/make-deb $(BUILD) $(LINKED_IN)
