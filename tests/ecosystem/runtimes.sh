# shellcheck shell=bash
# The recipes of tracefs-examples(7) for Java, Node and Python. In each program, outer() calls inner().
# fetch: python conda python=3.13

# run_recipe HEADING: runs the first script under that heading on ./mnt, and keeps its stacks in ./stacks.
run_recipe() {
	mount_at mnt
	sed -n "/^\\.SS $1\$/,/^\\.EE/p" "$SOURCE/man/tracefs-examples.7" |
		sed -e '1,/^\.EX/d; $d' -e 's/\\-/-/g; s/\\(aq/\x27/g; s/\\e/\\/g; s| /trace| mnt|g' >recipe
	bash -e recipe
	grep -q inner flame.svg
	keep_stacks
}

keep_stacks() {
	cat mnt/folded >stacks
	rm "/tmp/perf-$(awk '$1 == "target" { print $3 }' mnt/status).map"
}

# expect_stacks PATTERN: the runtime's start and its compilers have samples too.
expect_stacks() {
	local share
	share=$(awk -v wanted="$1" '{ all += $NF } $0 ~ wanted { found += $NF } END { print int(100 * found / all) }' stacks)
	expect "the percentage of samples in $1" "$share" -ge 25
	note "$share% in $1"
}

compile_java() {
	command -v javac || skip "no JDK is installed"
	cat >Job.java <<-'END'
		public class Job {
			static long inner(long x) { for (int i = 0; i < 20000; i++) x = x * 31 + (x >> 7); return x; }
			static long outer(long x) { for (int i = 0; i < 10; i++) x += inner(x + i); return x; }
			public static void main(String[] waits) throws Exception {
				long x = 0, end = System.nanoTime() + 1000000000L;
				while (System.nanoTime() < end) x += outer(x);
				System.out.println(x);
				if (waits.length > 0) while (true) x += outer(x);
			}
		}
	END
	javac Job.java
}

test_java_names_its_compiled_methods() {
	compile_java
	run_recipe Java
	expect_stacks 'JavaMain;.*Job.(outer|inner)'
}

test_a_running_java_is_named_after_jcmd() {
	local service
	compile_java
	mount_at mnt
	java -XX:+PreserveFramePointer Job waits >warm &
	service=$!
	await test -s warm
	echo "target tree $service; stack fp; sample cpu-clock" >mnt/control
	await grep -qE '^samples [0-9]{4}' mnt/stats
	echo stop >mnt/control
	jcmd "$service" Compiler.perfmap
	keep_stacks
	kill "$service"
	expect_stacks 'JavaMain;.*Job.(outer|inner)'
}

test_node_names_its_functions() {
	command -v node || skip "Node is not installed"
	cat >job.js <<-'END'
		function inner(x) { for (let i = 0; i < 100000; i++) x = (x * 31 + (x >> 7)) | 0; return x; }
		function outer(x) { for (let i = 0; i < 10; i++) x += inner(x + i); return x; }
		for (let x = 0, end = Date.now() + 1000; Date.now() < end;) x = outer(x) | 0;
	END
	run_recipe Node
	expect_stacks 'job.js:1:1;.*(outer|inner)'
	expect "the logs that it left" "$(find . -maxdepth 1 -name '*.log')" = ''
}

test_python_names_its_functions() {
	needs_fetched python
	PATH=$FETCHED/python/bin:$PATH
	printf '%s\n' 'def inner():' '    for i in range(100000): i * i' 'def outer():' '    for i in range(100): inner()' \
		'outer()' >job.py
	run_recipe Python
	expect_stacks 'py::outer.*py::inner'
}
