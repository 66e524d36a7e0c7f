# A program for x86-64 whose unwind rules and DWARF are what a reader must survive.
	.text
	.globl main
	.type main, @function
main:
	.cfi_startproc
	push %rbx
	.cfi_def_cfa_offset 16
	mov $0x59616d61, %edi # PR_SET_PTRACER
	mov $-1, %rsi
	call prctl@PLT
	call endless
	.cfi_endproc
	.size main, . - main

# It is its own caller, by a rule that reads no stack.
	.type endless, @function
endless:
	.cfi_startproc
	.cfi_escape 0x16, 16, 2, 0x80, 0 # the return address is the pc
	.cfi_def_cfa_offset 4096
	call wasteful
	nop
	.cfi_endproc
	.size endless, . - endless

# A table of all registers up to this one takes 2 GiB, for each remembered state.
	.type wasteful, @function
wasteful:
	.cfi_startproc
	.cfi_same_value 134000000
	.rept 40
	.cfi_remember_state
	.endr
	mov $1, %eax
	mov $1, %edi
	lea ready(%rip), %rsi
	mov $6, %edx
	syscall
1:	mov $34, %eax # pause
	syscall
	jmp 1b
.Lend:
	.cfi_endproc
	.size wasteful, . - wasteful

	.section .rodata
ready:	.ascii "ready\n"

	.section .note.GNU-stack, "", @progbits

	.section .debug_abbrev, "", @progbits
	.byte 1, 0x11, 1, 0x11, 1, 0x12, 1, 0, 0 # a unit: low and high pc
	.byte 2, 0x2e, 1, 3, 8, 0x11, 1, 0x12, 1, 0x40, 0x18, 0, 0 # a function: those, name, frame base
	.byte 3, 0x34, 0, 3, 8, 0x49, 0x13, 2, 0x18, 0, 0 # a variable: name, type, location
	.byte 4, 0x24, 0, 0x0b, 0x0b, 0x3e, 0x0b, 0, 0 # a base type: size, encoding
	.byte 5, 0x0b, 1, 1, 0x13, 0, 0 # a block: sibling
	.byte 6, 0x39, 1, 1, 0x13, 0, 0 # a namespace: sibling
	.byte 7, 0x13, 1, 3, 8, 0x0b, 0x0b, 0, 0 # a struct: name, size
	.byte 8, 0x0d, 0, 3, 8, 0x49, 0x13, 0, 0 # a member: name, type
	.byte 0

# Each has the next as its first child, and as its sibling too.
	.macro overlapping kind
	.rept 100
	.byte \kind
	.long . + 4 - .Lunit
	.endr
	.endm

	.section .debug_info, "", @progbits
.Lunit:	.long .Lunit_end - . - 4
	.short 4
	.long 0
	.byte 8
	.byte 1
	.quad wasteful, .Lend
.Lint:	.byte 4, 4, 5
.Lself:	.byte 7
	.asciz "self"
	.byte 8
	.rept 2
	.byte 8
	.asciz "again"
	.long .Lself - .Lunit
	.endr
	.byte 0

	.byte 2
	.asciz "wasteful"
	.quad wasteful, .Lend
	.byte 7, 0x91, 0, 0x93, 0, 0x2f, 0xf9, 0xff # asks for the frame base, over and over
	.byte 3
	.asciz "looping"
	.long .Lint - .Lunit
	.byte 2, 0x91, 0
	.byte 3
	.asciz "fine"
	.long .Lint - .Lunit
	.byte 2, 0x37, 0x9f
	.byte 3
	.asciz "bottomless"
	.long .Lself - .Lunit
	.byte 2, 0x77, 0
	overlapping 5
	.byte 0
	overlapping 6
	.byte 0
.Lunit_end:
