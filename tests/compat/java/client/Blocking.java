package compat;

import java.lang.reflect.Array;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;

/**
 * Answers the calls of a blocking interface with the like-named ones of an asynchronous object, so
 * that one test covers both of the client's stacks.
 */
final class Blocking {
  private Blocking() {}

  static <T> T view(Class<T> type, Object twin) {
    InvocationHandler handler = (proxy, method, arguments) -> call(twin, method, arguments);
    return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
  }

  private static Object call(Object twin, Method method, Object[] arguments) throws Throwable {
    Method twinMethod = twin.getClass().getMethod(method.getName(), method.getParameterTypes());
    twinMethod.setAccessible(true);
    try {
      return convert(join(twinMethod.invoke(twin, arguments)), method.getReturnType());
    } catch (InvocationTargetException | ExecutionException wrapper) {
      throw wrapper.getCause();
    }
  }

  private static Object join(Object answer) throws ExecutionException, InterruptedException {
    if (answer instanceof List<?> futures) {
      List<Object> answers = new ArrayList<>();
      for (Object future : futures) {
        answers.add(join(future));
      }
      return answers;
    }
    return answer instanceof Future<?> future ? future.get() : answer;
  }

  private static Object convert(Object answer, Class<?> type) {
    if (type.isArray() && answer instanceof List<?> list) {
      Object array = Array.newInstance(type.getComponentType(), list.size());
      for (int index = 0; index < list.size(); index++) {
        Array.set(array, index, list.get(index));
      }
      return array;
    }
    return type.isInterface() && !type.isInstance(answer) ? view(type, answer) : answer;
  }
}
